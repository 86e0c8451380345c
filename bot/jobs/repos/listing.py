"""Reads which repositories a command is for, from a file or from an organization."""

import codecs
import os
import re
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path

from bot.core.data.repos import ListedRepo, SourceKind
from bot.core.documents import read_text
from bot.core.errors import Refused
from bot.core.secrets.patterns import URL_PASSWORD
from bot.core.secrets.redaction import register_secret
from bot.github.repositories import list_repositories
from bot.jobs.repos.hosting import Hosts

MAX_REPOSITORIES = 10_000
MIN_TOKEN_LENGTH = 20
"""A shorter user in a URL is a name, which may well be in the code too."""
NAME = re.compile(r"([A-Za-z0-9][\w.-]*/(?!\.\.?$)[\w.-]+?)(?:\.git)?/?", re.ASCII)
URL = re.compile(r"(https?|ssh|git|file)://\S+|\w[\w.-]*@\w[\w.-]*:\S+", re.IGNORECASE)
COMMENT = re.compile(r"(^|\s)#.*")
BULLET_OR_COLUMNS = re.compile(r"^[-*] +|\t.*")
"""What a Markdown or YAML list has before a name, and what `gh repo list` prints after it."""
CREDENTIALS = re.compile(r"(?i)(?<=://)[^/]*:[^/]*@|(?:(?<=^http://)|(?<=^https://))([^/]*)@")
"""A user with a password. Over HTTP a user alone counts too, since it may be a token."""


@dataclass(frozen=True)
class Selection:
    """The values of `--repos`, `--org` and `--topic`."""

    file: str | None = None
    org: str | None = None
    topics: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.topics and not self.org:
            raise Refused("--topic chooses among an organization's repositories, so it needs --org NAME.")
        if self.org is not None and not re.fullmatch(r"\w[\w.-]*", self.org, re.ASCII):
            raise Refused(f'--org is "{self.org}", but must be the name of an organization or a user.')

    def __bool__(self) -> bool:
        return self.file is not None or self.org is not None


async def find_repositories(selection: Selection, hosts: Hosts) -> list[ListedRepo]:
    """Return the file's repositories in its order, and then the organization's, each once."""
    listed = [] if selection.file is None else read_list(Path(selection.file))
    if selection.org:
        with closing(hosts.connect(await hosts.find_default_access())) as github:
            names = await list_repositories(github, selection.org, selection.topics)
        if not names:
            having = f" with the topic {' and '.join(selection.topics)}" if selection.topics else ""
            raise Refused(
                f"The token sees no repository of {selection.org}{having}, forks and archives aside."
            )
        listed += [ListedRepo(name, SourceKind.NAME, name) for name in names]
    unique: dict[str, ListedRepo] = {}
    for each in listed:
        unique.setdefault(hosts.identify(each), each)
    if len(unique) > MAX_REPOSITORIES:
        raise Refused(f"There are {len(unique):,} repositories, and the limit is {MAX_REPOSITORIES:,}.")
    return list(unique.values())


def read_list(path: Path) -> list[ListedRepo]:
    """Read a file with one repository a line. A line that names none is taken for a missing folder."""
    lines = map(_trim_line, _read(path).splitlines())
    if listed := [_parse_line(line, path.parent) for line in lines if line]:
        return listed
    raise Refused(f"--repos {path} names no repository. Give one OWNER/NAME, git URL or folder a line.")


def _read(path: Path) -> str:
    # Windows PowerShell's `>` writes UTF-16.
    if path.is_file() and (data := path.read_bytes()).startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return data.decode("utf-16", errors="replace")
    return read_text(path)


def _trim_line(line: str) -> str:
    return BULLET_OR_COLUMNS.sub("", COMMENT.sub("", line).strip()).strip().rstrip(",").strip("\"'")


def _parse_line(line: str, beside: Path) -> ListedRepo:
    if URL.fullmatch(line):
        users = [user for user in CREDENTIALS.findall(line) if len(user) >= MIN_TOKEN_LENGTH]
        for secret in (*URL_PASSWORD.findall(line), *users):
            register_secret(secret)
        return ListedRepo(CREDENTIALS.sub("", line), SourceKind.URL, line)
    if line.lower().startswith("github.com/"):
        return ListedRepo(line, SourceKind.URL, f"https://{line}")
    path = os.path.expanduser(line)  # noqa: PTH111  It never raises.
    for place in beside / path, Path(path):
        with suppress(OSError):  # The line may be too long for a path.
            if (place / ".git").exists():
                return ListedRepo(line, SourceKind.FOLDER, str(place.resolve()))
            if (place / "objects").is_dir() and (place / "HEAD").is_file():  # It is bare.
                return ListedRepo(line, SourceKind.URL, place.resolve().as_uri())
    if named := NAME.fullmatch(line):
        return ListedRepo(line, SourceKind.NAME, named[1])
    return ListedRepo(line, SourceKind.FOLDER, str((beside / path).absolute()))
