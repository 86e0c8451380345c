"""Text for titles and commit messages, where GitHub renders no Markdown but still acts on some words."""

import re

from bot.core.secrets.redaction import redact

# GitHub finds mentions and references after it has undone escapes. Only an invisible character breaks them.
ZERO_WIDTH_SPACE = "\u200b"
UNPRINTABLE = re.compile("[\x00-\x08\x0e-\x1b\x7f-\x84\x86-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
REFERENCE = r"#(?=\d)|GH-(?=\d)|/(?=(?:issues|pull)/\d)"
COMMAND = r"^[^\S\n]*:(?=:)|#(?=#\[)"
LIVE_IN_PLAIN = re.compile(
    rf"@(?=\w)|{REFERENCE}|{COMMAND}|<(?=!--)|\[(?=(?:skip|ci|no|actions) (?:ci|skip|actions)\])",
    re.IGNORECASE | re.MULTILINE,
)


def escape_plain_text(words: str) -> str:
    """Return the words so that they mention nobody, close no issue and skip no CI."""
    return break_matches(LIVE_IN_PLAIN, clean(words))


def fill_template(template: str, **values: str) -> str:
    """Replace each `{name}` in a user's template with its escaped value. The template is not escaped."""
    return re.sub(
        r"\{(\w+)\}", lambda it: escape_plain_text(values[it[1]]) if it[1] in values else it[0], template
    )


def line(words: str, limit: int | None = None) -> str:
    """Join the words into one line, cut to `limit` with an ellipsis. The result is not escaped."""
    joined = " ".join(clean(words).split())
    return joined if limit is None or len(joined) <= limit else joined[: limit - 1].rstrip() + "…"


def first_sentence(words: str, limit: int) -> str:
    """Return the first sentence, for a title or a commit's subject. The result is not escaped."""
    first = re.split(r"(?<=[^\s.]{2})\. +(?=[A-Z][a-z])|\n", words.strip(), maxsplit=1)[0]
    return line(first, limit)


def clean(words: str) -> str:
    """Hide secrets and control characters. Call it first: a secret that is cut could no longer be found."""
    return UNPRINTABLE.sub("\ufffd", "\n".join(redact(words).splitlines()))


def break_matches(live: re.Pattern[str], words: str) -> str:
    """Put an invisible character after each match, so that GitHub does not act on it."""
    return live.sub(lambda found: found[0] + ZERO_WIDTH_SPACE, words)
