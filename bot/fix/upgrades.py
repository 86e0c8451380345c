"""Works out which dependencies a branch moved, and reads what is installed of them."""

import re
import shlex
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePosixPath

from bot.core.data.changes import Entry
from bot.git.content.diffs import entries_between
from bot.git.repo import Repo
from bot.syntax.file_kinds import is_lock_file
from bot.verify.checks.commands import Checks
from bot.verify.packages.dependencies import find_ecosystem, read_declarations, read_text
from bot.verify.packages.manifests import is_manifest

CHANGELOG_CHARS = 6000
_MAX_READ_CHARS = 200_000
_CHANGELOGS = "change[ls]* history* news* release* migrat* upgrad* metadat[a]"
_MAVEN_DEPENDENCY = re.compile(r"<artifactId>([^<]+)</artifactId>\s*<version>([^<]+)</version>")
_NAME_AND_VERSION = (
    re.compile(r'^name = "(.+)"\r?\nversion = "(.+)"', re.MULTILINE),  # Cargo, uv and Poetry
    re.compile(r'"(?:[^"]*/)?node_modules/([^"]+)": \{\s*"version": "([^"]+)"'),  # npm
    re.compile(r'^"?(@?[\w./-]+)@.*:\r?\n  version:? "?([^"\s]+)', re.MULTILINE),  # Yarn
    re.compile(r"^  '?/?(@?[\w./-]+)@(\d[\w.+-]*)", re.MULTILINE),  # pnpm
    re.compile(r"^    ([\w.-]+) \((\d[^)]*)\)", re.MULTILINE),  # Bundler
    re.compile(r'"name": "([\w.-]+/[\w.-]+)",\s*"version": "([^"]+)"'),  # Composer
)
_PYTHON_REQUIREMENT = re.compile(
    r"""(?:["']|^[ \t]+)([\w.-]+)(?:\[[\w,-]*\])? ?((?:[<>]=?|[=~!]=) ?\d[\w.*<>=!~, ]*)(?=["';#]|\r?$)""",
    re.MULTILINE,
)
_REQUIREMENT = (
    re.compile(r"""["'][\w.-]+:([\w.-]+):(\d[\w.+-]*)["']"""),  # Gradle
    re.compile(r"""^\s*gem ["']([\w.-]+)["'], ["']([^"']+)""", re.MULTILINE),  # Bundler
    re.compile(r'"([\w.-]+/[\w.-]+)": "([\^~<>\d][^"]*)"'),  # Composer
)


@dataclass(frozen=True)
class Upgrade:
    """A dependency whose version the branch changed."""

    name: str
    old: str
    new: str
    """A version or a range. Empty if any will do."""
    path: str
    """The manifest or lock file that says so."""
    folder: str = ""
    """Where it is installed, if that was found."""
    installed: str = ""
    """The version in that folder."""
    changelog: str = ""

    @property
    def is_not_installed(self) -> bool:
        """Tell whether an older version is in its place. Cargo and Go fetch the right one themselves."""
        if not (self.installed and re.search("node_modules|site-packages", self.folder)):
            return False
        if is_lock_file(self.path):  # It may hold several versions, of which only one has moved.
            return self.installed == self.old
        return parse_version(self.installed) < parse_version(self.new)

    def __str__(self) -> str:
        return f"{self.name} from {self.old or 'any version'} to {self.new or 'any version'}"


async def find_upgrades(repo: Repo, old: str, new: str) -> list[Upgrade]:
    """List the dependencies that differ between two commits, those that manifests name first."""
    entries = [entry for entry in await entries_between(repo, old, new) if is_manifest(entry.path)]
    found: dict[str, Upgrade] = {}
    for entry in sorted(entries, key=lambda entry: is_lock_file(entry.path)):
        before, after = await read_versions(repo, entry)
        for name in sorted(before.keys() & after.keys()):
            lost, gained = before[name] - after[name], after[name] - before[name]
            if lost and gained:
                versions = min(sorted(lost), key=parse_version), max(sorted(gained), key=parse_version)
                found.setdefault(name, Upgrade(name, *versions, entry.path))
    return list(found.values())


async def read_versions(repo: Repo, entry: Entry) -> tuple[dict[str, set[str]], dict[str, set[str]]]:
    """Return the versions or ranges that a file gives each package, before an edit and after it."""
    sides = []
    for file in entry.old, entry.new:
        versions = defaultdict(set)
        for name, version in _list_versions(entry.path, await read_text(repo, file)):
            versions[name].add(version)
        sides.append(dict(versions))
    return sides[0], sides[1]


def parse_version(text: str) -> tuple[int, ...]:
    """Return the lowest version that a range allows, as three numbers, or () if it has no lower limit."""
    found = re.search(r"\d{1,9}(\.\d{1,9}){0,2}", re.sub(r"(<=?|!=)\s*[\w.*]+", "", text))
    return (*map(int, found[0].split(".")), 0, 0)[:3] if found else ()


async def read_installed(checks: Checks, base: str, upgrade: Upgrade) -> Upgrade:
    """Add where the checks find the package, its version there, and its changes since the old version."""
    script = (
        f"shopt -s nullglob nocaseglob; for folder in {' '.join(_list_folders(upgrade))}; do "
        '[ -d "$folder" ] || continue; echo "$folder"; '
        """echo "$(grep -m1 -s '^ *"version":' "$folder/package.json")"; cd "$folder"; """
        f'for file in {_CHANGELOGS}; do case "$file" in *.?s|*.json|*.rs|*.go|*.toml) ;; '
        f'*) head -c {_MAX_READ_CHARS} -- "$file" 2>/dev/null;; esac; done; break; done'
    )
    folder, _, rest = (await checks.capture_output(script, base, ())).output.partition("\n")
    version_line, _, changelog = rest.partition("\n")
    version = re.search(r"[-@]v?(\d+\.[\w.]+?)(?:\.dist-info)?$", folder) or re.search(
        r'"(\d[^"]*)"', version_line
    )
    return replace(
        upgrade,
        folder=str(PurePosixPath(folder).parent) if folder.endswith(".dist-info") else folder,
        installed=version[1] if version else "",
        changelog=_cut_changelog(changelog, upgrade),
    )


def describe_upgrades(upgrades: Sequence[Upgrade]) -> Iterator[str]:
    """Yield a paragraph on each upgrade, for authors and reviewers."""
    for each in upgrades:
        place = f" Version {each.installed or each.new} is installed in {each.folder}." if each.folder else ""
        changelog = f"\n<changelog>\n{each.changelog}\n</changelog>" if each.changelog else ""
        yield f"- {each} ({each.path}).{place}{changelog}"


def _list_versions(path: str, text: str) -> Iterator[tuple[str, str]]:
    if find_ecosystem(path):
        yield from ((each.name, each.version) for each in read_declarations(path, text).requirements)
    elif path.endswith("pom.xml"):
        properties = dict(re.findall(r"<([\w.-]+)>([^<]+)</\1>", text))
        for name, version in _MAVEN_DEPENDENCY.findall(text):
            yield name, properties.get(version.removeprefix("${").removesuffix("}"), version)
    elif path.endswith(("setup.py", "setup.cfg")):
        yield from _PYTHON_REQUIREMENT.findall(text)
    else:
        for pattern in _NAME_AND_VERSION if is_lock_file(path) else _REQUIREMENT:
            yield from pattern.findall(text)


def _list_folders(upgrade: Upgrade) -> list[str]:
    """Return shell words for the folders in which the package may be installed, the likeliest first."""
    file, name = PurePosixPath(upgrade.path), shlex.quote(upgrade.name)
    here = shlex.quote(f"./{file.parent}")
    if file.name.startswith("Cargo."):
        series = parse_version(upgrade.new)
        prefix = ".".join(map(str, series[: 1 if series[:1] != (0,) else 2]))
        return [f'"${{CARGO_HOME:-$HOME/.cargo}}"/registry/src/*/{name}-{prefix}.*', f"vendor/{name}"]
    if file.name == "go.mod":
        return [f'"$(cd {here} && go list -m -f "{{{{.Dir}}}}" -- {name} 2>/dev/null)"']
    if file.name.startswith(("package", "yarn", "pnpm")):
        return (
            [f"node_modules/{name}"]
            if file.parent.name == ""
            else [f"{here}/node_modules/{name}", f"node_modules/{name}"]
        )
    record = f"lib/python*/site-packages/{shlex.quote(re.sub(r'[-.]', '_', upgrade.name))}-*.dist-info"
    return [f"{venv}/{record}" for venv in (".venv", "venv", f"{here}/.venv", '"$VIRTUAL_ENV"')]


def _cut_changelog(text: str, upgrade: Upgrade) -> str:
    """Keep the entries that are newer than the old version. Major releases come first, in case of a cut."""
    old = parse_version(upgrade.old)
    heading = r"^(?=[#=*\[ ]{0,8}(?:[Vv]ersion |[Rr]elease |v)?\d{1,9}\.\d{1,9}\b(?!\.\s))"
    entries = [
        (parse_version(entry[:40]), entry) for entry in re.split(heading, text, flags=re.MULTILINE)[1:]
    ]
    newer = [(version, entry) for version, entry in entries if version > old]
    # Breaking changes are in releases such as 4.0.0 and 0.9.0.
    newer.sort(key=lambda pair: (pair[0][2] > 0, pair[0][1] > 0, pair[0]))
    return "\n".join(entry.strip() for _, entry in newer)[:CHANGELOG_CHARS]
