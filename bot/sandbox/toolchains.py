"""Finds the compilers, interpreters and package caches that commands need from the user's home folder."""

import os
import pwd
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from xml.dom import minidom
from xml.parsers.expat import ExpatError

from bot.core.ids import digest
from bot.core.secrets.patterns import SECRET_NAME
from bot.core.secrets.redaction import redact_code, strip_secret_settings

_INSTALLED = """
    .asdf .bun .cargo/bin .deno .gem/ruby .goenv .jenv .nodenv .nvm .pyenv .rbenv .rustup .sdkman .volta
    .virtualenvs .local/bin .local/lib .local/pipx .local/share/fnm .local/share/gem .local/share/hatch
    .local/share/mise .local/share/pdm .local/share/pipx .local/share/pnpm .local/share/pypoetry
    .local/share/uv/python .local/share/uv/tools .local/share/virtualenvs
    .cache/pypoetry/virtualenvs .cache/ms-playwright .cache/Cypress .cache/puppeteer
"""
_CACHES = """
    .cache/composer .cache/deno .cache/go-build .cache/node .cache/node-gyp .cache/pip .cache/pnpm
    .cache/pre-commit .cache/uv .cache/yarn .gradle/caches .gradle/jdks .gradle/wrapper .m2/wrapper
    .npm/_cacache .npm/_npx .nuget/packages .local/share/pnpm/store
"""
_STORES = {
    "go/pkg/mod": ("go.mod", "."),
    ".cargo/registry": ("Cargo.toml", "src"),
    ".cargo/git": ("Cargo.toml", "checkouts"),
    ".m2/repository": ("pom.xml", ""),
    ".yarn/berry/cache": ("yarn.lock", ""),
}
"""Caches that a project builds from directly. Each has a file of such projects, and its folder of sources."""

_SETTINGS = """
    .cargo/config.toml .config/go/env .config/mise/config.toml .config/pip/pip.conf .config/uv/uv.toml
    .gradle/gradle.properties .m2/settings.xml .npmrc .pip/pip.conf .python-version .tool-versions
    .yarnrc .yarnrc.yml
"""
_INSTALLED_NAMES = re.compile(
    r"VIRTUAL_ENV|CONDA_PREFIX|GOROOT|(PYENV|RBENV|DOTNET)_ROOT|(NVM|SDKMAN|ASDF_DATA|MISE_DATA)_DIR"
    r"|(JAVA|RUSTUP|VOLTA|PNPM|GEM|ANDROID|PIPX)_HOME|UV_(PYTHON_INSTALL_DIR|TOOL_DIR|PROJECT_ENVIRONMENT)"
)
_SEARCHED_NAMES = re.compile(
    r"(PYTHON|NODE_|LD_LIBRARY_|PKG_CONFIG_|CLASS)PATH|PIP_(FIND_LINKS|CERT|CONSTRAINT)"
    r"|.*(CA_BUNDLE|CA_CERTS|CAINFO)|SSL_CERT_(FILE|DIR)"
)
_CACHE_NAMES = re.compile(
    r"GO(MOD)?CACHE|(UV|PIP)_CACHE_DIR|(?i:npm_config_cache)|CARGO_TARGET_DIR|p?npm_config_store_dir"
)
_PRIVATE_NAMES = re.compile(r"XDG_\w+_(HOME|DIR)|(CARGO|GRADLE_USER)_HOME|GNUPGHOME|RUNNER_TEMP|GOPATH")
_OVERRIDES = {
    ".cargo": "CARGO_HOME",
    "go": "GOPATH",
    ".gradle": "GRADLE_USER_HOME",
    ".cache": "XDG_CACHE_HOME",
}
_OVERRIDES |= {".config": "XDG_CONFIG_HOME", ".local/share": "XDG_DATA_HOME"}


class Toolchains:
    """The locations of the installed development tools, their caches and their settings."""

    def __init__(self, env: Mapping[str, str]) -> None:
        self.env = env
        # HOME may have been pointed away from the account's own folder, which still holds its keys.
        account = os.path.expanduser(f"~{_account_name()}")  # noqa: PTH111
        self.homes = [home for home in _existing_paths([str(Path.home()), account]) if home != Path("/")]
        self.private = [*self.homes, *self._paths_from_variables(_PRIVATE_NAMES)]
        """Folders that may hold credentials."""
        programs = _existing_paths([env.get("PATH", "")])
        self.installed = [
            *self._paths_in_home(_INSTALLED.split()),
            *self._paths_from_variables(_INSTALLED_NAMES),
            *(folder for entry in programs for folder in self.find_installations(entry)),
            *(folder for entry in programs for folder in self._find_linked_installations(entry)),
            *_existing_paths([sys.prefix, sys.base_prefix]),
        ]
        self.searched = self._paths_from_variables(_SEARCHED_NAMES)
        self.caches = [*self._paths_in_home(_CACHES.split()), *self._paths_from_variables(_CACHE_NAMES)]
        self.store_places = {
            path: kind for name, kind in _STORES.items() for path in self._places_in_home([name])
        }
        self.stores = {path: kind[0] for path, kind in self.store_places.items() if os.access(path, os.F_OK)}

    def find_installations(self, programs: Path) -> Iterator[Path]:
        """Yield the installations that a `bin` folder needs: its own, and that of its Python."""
        python = programs / "python3"
        folders = [programs]
        if python.is_symlink():
            targets = (Path(os.path.normpath(programs / python.readlink())), (programs / "python").resolve())
            folders += [
                target.parent for target in (*targets, python.resolve()) if target.parent.name == "bin"
            ]
        for folder in dict.fromkeys(folders):
            prefix = folder.parent
            shared = any(prefix in (home, home / ".local") or prefix in home.parents for home in self.homes)
            has_files = any((prefix / name).is_dir() for name in ("lib", "conda-meta"))
            installation = has_files and not (prefix / ".git").exists()
            yield prefix if folder.name == "bin" and installation and not shared else folder

    def read_settings(self) -> Iterator[tuple[Path, str]]:
        """Yield the path and text of each package manager's settings file, without credentials."""
        for path in self._paths_in_home(_SETTINGS.split()):
            if os.access(path, os.R_OK) and path.is_file():
                text = path.read_text(errors="replace")
                with suppress(ExpatError):
                    yield (
                        path,
                        _strip_secret_elements(text)
                        if path.suffix == ".xml"
                        else strip_secret_settings(text),
                    )

    def find_private_copy(self, private: Path, store: Path) -> Path | None:
        """Find the folder that stood in for a store, for commands whose own files are kept in `private`."""
        for above in (store, *store.parents):
            place = private.resolve() / hash_path(above.resolve()) / store.relative_to(above)
            if place.is_dir() and place.resolve() == place:
                return place
        return None

    def writable_variables(self) -> dict[str, str]:
        """Return the variables that name a folder where tools keep state or caches."""
        patterns = (_PRIVATE_NAMES, _CACHE_NAMES)
        return {name: value for name, value in self.env.items() if any(p.fullmatch(name) for p in patterns)}

    def _find_linked_installations(self, programs: Path) -> Iterator[Path]:
        """Yield each link on PATH that leads out of the system's folders, and the installation behind it."""
        for link, target in _list_links(programs, programs.stat().st_mtime_ns):
            packages = [folder for folder in target.parents if folder.name == "node_modules"]
            yield link
            if packages:
                yield packages[-1]
            elif target.parent.name == "bin":
                yield from self.find_installations(target.parent)

    def _paths_from_variables(self, names: re.Pattern[str]) -> list[Path]:
        return _existing_paths(value for name, value in self.env.items() if names.fullmatch(name))

    def _paths_in_home(self, names: Iterable[str]) -> list[Path]:
        return _existing_paths(map(str, self._places_in_home(names)))

    def _places_in_home(self, names: Iterable[str]) -> list[Path]:
        places = []
        for name in names:
            places += [str(home / name) for home in self.homes]
            for usual, variable in _OVERRIDES.items():
                if name.startswith(f"{usual}/") and self.env.get(variable):
                    places.append(self.env[variable] + name.removeprefix(usual))
        return [Path(place) for place in places if place.startswith("/")]


def hash_path(path: Path) -> str:
    """Return the name of the private folder that stands in for a path."""
    return digest(os.fsencode(path))


def find_pnpm_store(root: Path, ignored: Iterable[str]) -> dict[str, str]:
    """Return the variables that keep pnpm to the store that the checkout was installed from.

    In a sandbox, pnpm takes the home folder for another disk. It would start a store inside the project, and
    then refuse the packages that are installed.
    """
    records = (root / path / ".modules.yaml" for path in ignored if path.endswith("node_modules"))
    text = next((record.read_text(errors="replace") for record in records if record.is_file()), "")
    if found := re.search(r"""storeDir"?: ["']?(/.*)/v\d+["']?,?$""", text, re.MULTILINE):
        store = found[1]
    else:
        store = str(Path.home() / ".local/share/pnpm/store")
    uses_pnpm = found or (root / "pnpm-lock.yaml").exists()
    return dict.fromkeys(("npm_config_store_dir", "pnpm_config_store_dir"), store) if uses_pnpm else {}


@lru_cache
def _list_links(folder: Path, _changed_at: int) -> list[tuple[Path, Path]]:
    """List a folder's links to programs outside it and outside `/usr`, each with its target."""
    links = []
    with suppress(OSError):
        links = [(path, Path(os.path.realpath(path))) for path in folder.iterdir() if path.is_symlink()]
    return [
        (link, target)
        for link, target in links
        if target.parts[1:2] != ("usr",) and os.access(target, os.X_OK) and target.is_file()
    ]


def _strip_secret_elements(text: str) -> str:
    """Return XML settings without their comments and the elements that hold credentials."""
    document = minidom.parseString(re.sub(r"(?s)<!--.*?-->", "", text).lstrip("\ufeff \r\n"))
    for element in document.getElementsByTagName("*"):
        if element.parentNode and (SECRET_NAME.search(element.tagName) or element.tagName == "httpHeaders"):
            element.parentNode.removeChild(element)
    return redact_code(re.sub(r"(?<=://)[^/\s<]+@", "", document.toxml()))


def _account_name() -> str:
    try:
        return pwd.getpwuid(os.getuid()).pw_name
    except KeyError:
        return ""


def _existing_paths(values: Iterable[str]) -> list[Path]:
    """Return the existing absolute paths among the values, each of which may be a list like PATH."""
    entries = (os.path.normpath(entry) for value in values for entry in value.split(os.pathsep))
    return [
        Path(entry) for entry in dict.fromkeys(entries) if entry.startswith("/") and os.access(entry, os.F_OK)
    ]
