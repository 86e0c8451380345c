"""What secrets look like: the names of variables, values, and files. No other module has such a list."""

import re
from pathlib import PurePosixPath

# Names of variables and settings.

OUR_KEYS = (
    *("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"),
    *("AWS_BEARER_TOKEN_BEDROCK", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"),
    *("AZURE_OPENAI_API_KEY", "AZURE_OPENAI_AD_TOKEN", "AZURE_CLIENT_SECRET"),
    *("GOOGLE_API_KEY", "GEMINI_API_KEY", "OPENROUTER_API_KEY"),
    *("GITHUB_TOKEN", "GH_TOKEN", "GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"),
)
CLOUD_LOGIN_PATHS = (
    *("AWS_SHARED_CREDENTIALS_FILE", "AWS_CONFIG_FILE"),
    *("AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE"),
    *("AZURE_CONFIG_DIR", "AZURE_CLIENT_CERTIFICATE_PATH", "AZURE_FEDERATED_TOKEN_FILE"),
    *("GOOGLE_APPLICATION_CREDENTIALS", "CLOUDSDK_CONFIG"),
)
"""These variables name the file or folder in which a cloud's SDK finds its credentials."""
SECRET_NAME = re.compile(
    r"SECRET|PASSW(OR)?D|PASSPHRASE|CREDENTIAL|WEBHOOK|CONNECTION_?STRING"
    r"|(TOKEN|KEY|AUTH|AUTHORIZATION|COOKIE)S?(?![A-Z])|(?<![A-Z])(PAT|PASS|DSN|JWT)(?![A-Z])|_PWD$",
    re.IGNORECASE,
)
LABEL_NAME = re.compile(r"(PROJECT|CACHE)_?KEY$", re.IGNORECASE)
"""Such a key usually names something, and opens nothing."""
HANDLE_NAME = re.compile(
    r"(ACTIONS|INPUT|OPENAI|ANTHROPIC|WF_BOT)_.*|GITHUB_(ENV|PATH|OUTPUT|STATE|STEP_SUMMARY)"
    r"|GIT_(?!AUTHOR_|COMMITTER_|SSL_CA|EXEC_PATH|CONFIG_NOSYSTEM).*"
    r"|AWS_(CONTAINER_.*|CONFIG_FILE|PROFILE|ROLE_ARN)|AZURE_(CONFIG_DIR|CLIENT_CERTIFICATE_PATH)"
    r"|CLOUDSDK_CONFIG|GOOGLE_GHA_CREDS_PATH|(IDENTITY|MSI)_(ENDPOINT|HEADER)"
    r"|SSH_ASKPASS|GPG_AGENT_INFO|DBUS_SESSION_BUS_ADDRESS|KUBECONFIG|KRB5CCNAME|NETRC"
)
"""Not secrets, but ways to act as the user, to reach later steps of a CI job, or to redirect git."""

# Values.


def _at_word_start(prefix: str) -> str:
    """Match a prefix that could also be the middle of a word. In JSON, a word may follow `\\n`."""
    return rf"{prefix}(?:(?<!\w{prefix})|(?<=\\[nrt]{prefix}))"


# Each starts with a literal, which the regular expression engine finds at the speed of a plain search.
TOKENS = tuple(
    re.compile(pattern, re.ASCII)
    for pattern in (
        r"gh[pousr]_[A-Za-z0-9]{36,}",
        r"github_pat_\w{40,}",
        r"glpat-[\w-]{20,}",
        r"sk-(?:ant|proj|svcacct|admin|or)-[\w-]{32,}",
        _at_word_start("sk-") + r"(?=[\w-]{0,60}(?:\d[A-Za-z]|[A-Z]\d))[\w-]{32,}",
        r"sk_live_\w{20,}",
        r"rk_live_\w{20,}",
        r"xox[abprs]-[\w-]{20,}",
        r"pypi-AgE[\w-]{50,}",
        r"hooks\.slack\.com/services/[\w/]{40,}",
        _at_word_start("A[KS]IA") + r"[A-Z0-9]{16}\b(?<!EXAMPLE)",
        _at_word_start("AIza") + r"[\w-]{35}",
        _at_word_start("npm_") + r"[A-Za-z0-9]{36}",
        _at_word_start("hf_") + r"[A-Za-z0-9]{34,}",
    )
)
KEY_HEADER = re.compile(r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----")
PRIVATE_KEY = re.compile(
    KEY_HEADER.pattern + r"(?=(?:(?!-----).){0,200}?[A-Za-z0-9+/]{40})(?:(?!-----[BE]).){0,16000}", re.DOTALL
)
"""A header with a key under it, up to the footer. Code that only mentions the header does not match."""
KEY_LINE = re.compile(r"""(?<![\w+/])(?<!sha384-)[A-Za-z0-9+/]{64,71}(?=\\[rn]|["'`]|\r?$)""", re.MULTILINE)
"""What may be one line of a private key, as a search or a diff shows it without the header."""
URL_PASSWORD = re.compile(r"://[^/\s:@]*:([^/\s@]+)@")
ASSIGNED = re.compile(
    r"""(?i:secret|token|passw(?:or)?d|api_?key|access_?key)(?i:_?key)?"""
    r"""["']? ?(?::=|[:=]) ?["']([\w+/=-]{20,})["']"""
    r"|://[\w.-]{1,64}:([\w+%!=-]{12,200})@",
    re.ASCII,
)
"""A long literal that code gives to a secret's name, or has as the password of a URL."""
PASSWORD_PLACE = re.compile(
    r"""(?i:(?:secret|token|passw(?:or)?d|pass(?:phrase)?|api_?key)["']? ?(?::=|[:=]) ?["']?"""
    r"|://[^/\s:@]*:)\Z"
)
"""The text in front of a value that is used as a password."""
MADE_UP = re.compile(r"(?i)example|dummy|fake|placeholder|your|sample|xxxxxx")
_WORD = r"(?:[A-Z]{1,15}|[A-Z]?[a-z]{1,15}(?:[A-Z][a-z]{2,15}){0,4})\d{0,2}|\d{1,2}"
_WORDS = re.compile(rf"(?:{_WORD})(?:[-_./:](?:{_WORD}))*")


def looks_random(value: str, switches: int = 3) -> bool:
    """Tell whether a value switches between letters and digits often, as keys do and names do not."""
    return len(re.findall(r"[A-Za-z]\d|\d[A-Za-z]", value)) >= switches


def looks_like_name(value: str) -> bool:
    """Tell whether a value is made of words, as `billing_api` is, so that code may hold it by chance."""
    return bool(_WORDS.fullmatch(value))


# Files.

SECRET_FILE = "may hold secrets"
"""The reason given for skipping such a file."""
_TEMPLATE = re.compile(r"(.*[._-])?(example|sample|template|tmpl|dist|defaults?|schema)([._-].*)?", re.I)
_CODE = re.compile(r".*\.([cm]?[jt]sx?|pyi?|go|rs|rb|java|kt|php|cs|c|cc|cpp|h|swift|tf|md|rst)", re.I)
_ALWAYS_SECRET_NAME = re.compile(
    r"\.env(rc)?|\.env[._-].*|.*\.(env|pem|key|p12|pfx|ppk|jks|keystore|tfstate(\.backup)?)|\.dev\.vars"
    r"|\.(pypirc|netrc|pgpass|git-credentials|htpasswd|vault-token)|id_(rsa|dsa|ecdsa|ed25519)(_sk)?",
    re.IGNORECASE,
)
_SECRET_FOLDERS = frozenset({".aws", ".ssh", ".gnupg", ".kube"})
_OFTEN_SECRET_NAME = re.compile(
    r".*\.tfvars|\.(git|npmrc|yarnrc\.yml|aws|ssh|gnupg|kube|docker|direnv|terraform|idea|vscode)"
    r"|pip\.conf|auth\.json|\.?tokens?(\.(json|txt))?|kubeconfig"
    r"|(.*[._-])?(secrets?|credentials?|creds|service.?account)([._-].*)?",
    re.IGNORECASE,
)
_SETTINGS_FILE = re.compile(
    r"\.[\w-]+|env\.\w+|.*\.(cnf|cfg|conf|ini|properties)|.*settings[\w.-]*\.json", re.IGNORECASE
)
"""Most of these hold no secret, so only a value that looks random counts."""
_BACKUP_ENDING = re.compile(r"(?<=\w)(~|\.(bak|backup|old|orig|save))+\Z", re.IGNORECASE)
_SETTING = re.compile(r"""(?<![\w.-])([\w.-]+)["']?[ \t]*[:=][ \t]*["']?([^\s"'$<{][^\s"',]{7,})""")
MAX_SECRET_FILE_BYTES = 100_000


def may_be_secret(name: str) -> bool:
    """Judge an ignored file or folder by its name. It errs towards yes, so `secrets.py` counts."""
    name = _BACKUP_ENDING.sub("", name)
    return bool(_ALWAYS_SECRET_NAME.fullmatch(name) or _OFTEN_SECRET_NAME.fullmatch(name))


def is_judged_by_settings(name: str) -> bool:
    """Tell whether a file of this name counts as secret if it sets a password or a token."""
    name = _BACKUP_ENDING.sub("", name)
    return bool(_OFTEN_SECRET_NAME.fullmatch(name) or _SETTINGS_FILE.fullmatch(name))


def is_code(path: str) -> bool:
    """Tell whether a file is source code or a document, which never counts as a file of secrets."""
    return bool(_CODE.fullmatch(path))


def is_secret_folder(path: str) -> bool:
    """Tell whether a folder is for secrets, as `.ssh` is."""
    return path.rpartition("/")[2] in _SECRET_FOLDERS


def list_random_secrets(settings: str) -> list[str]:
    """List the passwords and tokens in a file of settings that could not be in other text by chance."""
    values = (*_list_secret_settings(settings), *URL_PASSWORD.findall(settings))
    return [value for value in values if looks_random(value) and not MADE_UP.search(value)]


def _list_secret_settings(text: str) -> list[str]:
    return [value for setting, value in _SETTING.findall(text) if SECRET_NAME.search(setting)]


def is_secret_path(path: str) -> bool:
    """Tell whether a file is for secrets whatever it holds, as `.env` is and `.env.example` is not."""
    file = PurePosixPath(_BACKUP_ENDING.sub("", path))
    named = _ALWAYS_SECRET_NAME.fullmatch(file.name) or _SECRET_FOLDERS.intersection(file.parts[:-1])
    return bool(named) and not (_TEMPLATE.fullmatch(file.name) or _CODE.fullmatch(file.name))


def is_secret_file(path: str, data: bytes) -> bool:
    """Tell whether no model may see a file, by its name or its content. Source code never counts."""
    name = PurePosixPath(_BACKUP_ENDING.sub("", path)).name
    if is_secret_path(path):
        return True
    if len(data) > MAX_SECRET_FILE_BYTES or _CODE.fullmatch(name):
        return False
    text = data.decode(errors="replace")
    if 2 * sum(len(key) for key in PRIVATE_KEY.findall(text)) > len(text):
        return True
    if not is_judged_by_settings(name) or _TEMPLATE.fullmatch(name):
        return False
    values = _list_secret_settings(text)
    if not _OFTEN_SECRET_NAME.fullmatch(name):
        return any(looks_random(value) and not MADE_UP.search(value) for value in values)
    bare = [text.strip()] if len(text.split()) == 1 and looks_random(text) else []
    return any(
        value.isascii() and not looks_like_name(value)
        for value in (*values, *bare, *URL_PASSWORD.findall(text))
    )
