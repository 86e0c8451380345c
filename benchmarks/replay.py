"""python -m benchmarks.replay FOLDER: replays real migration commits, to see which the gates let through."""

import json
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from posixpath import splitext

import click

from benchmarks.contenders import WfBot
from benchmarks.crew import role_of
from bot.core.data.changes import EXCEPTION_GATES, Entry
from bot.core.data.recipes import Recipe
from bot.git.content.diffs import parse_raw_diff
from bot.syntax.file_kinds import is_lock_file
from bot.verify.gates.protected import find_closed_gate
from tests.crew import change_ids, site_ids
from tests.fakes.model import ModelServer, call, output, say
from tests.projects import Project

COMMITS = Path(__file__).with_name("replay.txt")
REFUSAL = re.compile(r"^(.+?): .* \(gate ([a-z-]+)\)$", re.MULTILINE)


def git(folder: Path, *args: str) -> bytes:
    return subprocess.run(["git", "-C", folder, *args], capture_output=True, check=True).stdout


def read_entries(folder: Path, old: str, new: str) -> set[Entry]:
    """Return the differences between two commits, apart from lock files."""
    raw = git(folder, "diff-tree", "-r", "-z", "--raw", "--no-renames", old, new)
    return {entry for entry in parse_raw_diff(raw) if not is_lock_file(entry.path)}


class Upstream:
    """One real commit: its edits, and a site on the first line that it changes in each file."""

    def __init__(self, clone: Path, commit: str) -> None:
        self.clone = clone
        self.parent = git(clone, "rev-parse", f"{commit}^").decode().strip()
        self.subject = git(clone, "log", "-1", "--format=%s", commit).decode().strip()
        self.entries = {entry.path: entry for entry in read_entries(clone, self.parent, commit)}
        renames = git(
            clone, "diff-tree", "-r", "-z", "-M30%", "--name-status", "--diff-filter=R", self.parent, commit
        )
        words = renames.decode().split("\0")
        self.new_names = dict(zip(words[1::3], words[2::3], strict=True))
        added = {splitext(path)[0]: path for path, entry in self.entries.items() if not entry.old}
        for path, entry in self.entries.items():  # git takes a file that was mostly rewritten for a new one.
            if not entry.new and splitext(path)[0] in added:
                self.new_names[path] = added[splitext(path)[0]]
        self.sites = {
            path: site for path, entry in sorted(self.entries.items()) if (site := self._find_site(entry))
        }
        if not self.sites:  # It only adds lines, so the files are the sites.
            self.sites = {path: path for path, entry in self.entries.items() if entry.old}

    def read(self, blob: str) -> bytes:
        return git(self.clone, "cat-file", "blob", blob)

    def list_files(self, own: list[str]) -> list[str]:
        """Return what the author of these files writes. The first file's also writes those with no site."""
        files = [*own, *(self.new_names[path] for path in own if path in self.new_names)]
        if min(self.sites) in own:
            taken = {*self.sites, *(self.new_names.get(path) for path in self.sites)}
            files += sorted(self.entries.keys() - taken)
        return [path for path in files if path in self.entries]

    def _find_site(self, entry: Entry) -> str | None:
        new = self.entries.get(self.new_names.get(entry.path, entry.path), entry).new
        kept = set(self.read(new.blob).split(b"\n")) if new else set()
        lines = self.read(entry.old.blob).split(b"\n") if entry.old else []
        first = next((n for n, line in enumerate(lines, 1) if line.strip() and line not in kept), None)
        return f"{entry.path}:{first}" if first else entry.path if entry.old and not entry.new else None


@dataclass
class Replayer:
    """Authors that write upstream's files and ask for exceptions when stopped. The reviewer approves."""

    upstream: Upstream

    def __call__(self, request):
        if role_of(request) == "reviewer":
            verdicts = [
                {"change": each, "reason": "As upstream.", "approved": True} for each in change_ids(request)
            ]
            return output({"verdicts": verdicts})
        if role_of(request) != "author":
            return say("The reviewers approved every change.")
        own = list(dict.fromkeys(re.sub(r":[\d:.]+$", "", site) for site in site_ids(request)))
        files = self.upstream.list_files(own)
        told = "\n".join(part.text for part in request.parts if part.kind == "result")
        exceptions = [
            {"gate": gate, "path": path, "reason": self.upstream.subject}
            for path, gate in dict.fromkeys(REFUSAL.findall(told))
            if gate in EXCEPTION_GATES
        ]
        # A renamed file is asked for only if the gate does not see that it is one.
        renamed = set(self.upstream.new_names.values()) - {
            path for path, gate in REFUSAL.findall(told) if gate == "scope"
        }
        others = [path for path in files if path not in own and path not in renamed]
        ending = output({"summary": self.upstream.subject, "also_changed": others, "exceptions": exceptions})
        return [*(self._write(files) if request.turn == 1 else ()), ending]

    def _write(self, files: list[str]) -> Iterator[object]:
        for path in files:
            if new := self.upstream.entries[path].new:
                text = self.upstream.read(new.blob).decode(errors="replace")
                yield call("write_file", file_path=path, content=text)
            else:
                yield call("delete_file", file_path=path)


def replay(bot: WfBot, upstream: Upstream, folder: Path) -> tuple[bool, str]:
    """Run `wf-bot migrate` on the commit's parent. Return whether it made upstream's tree, and a remark."""
    project = Project.create(folder)
    objects = git(upstream.clone, "rev-parse", "--path-format=absolute", "--git-path", "objects")
    (folder / ".git/objects/info/alternates").write_bytes(objects)
    project.git("update-ref", "HEAD", upstream.parent)
    project.git("read-tree", "HEAD")
    with suppress(subprocess.CalledProcessError):  # A clone may leave out large files.
        git(folder, "checkout-index", "--all", "--index")
    sites = bot.saved("".join(f"{site}\n" for site in upstream.sites.values()), "sites.txt")
    # The user opens the protected files. No package manager is run, so lock files stay as they are.
    opened = sorted({gate for path in upstream.entries if (gate := find_closed_gate(path, Recipe()))})
    allow = [word for gate in ("lock-files", *opened) for word in ("--allow", gate)]
    bot.listen(Replayer(upstream))
    command = ["migrate", upstream.subject, "--sites", sites, "--no-learn", *allow, *bot.flags]
    ran = subprocess.run(
        [Path(sys.executable).with_name("wf-bot"), *map(str, command)],
        cwd=folder,
        env=bot.env,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        check=False,
    )
    result = json.loads(ran.stdout)
    batches = result.get("batches", [])
    made = {entry for batch in batches for entry in read_entries(folder, upstream.parent, batch["commit"])}
    if differing := sorted({entry.path for entry in made ^ set(upstream.entries.values())}):
        reasons = [
            each["reason"]
            for each in (*result.get("sites", ()), *result.get("skipped", ()))
            if each["reason"]
        ]
        why = " ".join(str(next(iter(reasons), result.get("error"))).split())
        return False, f"{len(differing)} differ, first {differing[0]}: {why[:400]}"
    gates = sorted({each["gate"] for batch in batches for each in batch["exceptions"]})
    return True, ", ".join([*gates, *(f"--allow {gate}" for gate in opened)])


def find_clone(clones: Path, repository: str) -> Path:
    owner, _, name = repository.partition("/")
    for folder in clones / name, clones / f"{owner}+{name}" / "repo":
        if folder.is_dir():
            return folder
    raise click.ClickException(f"{clones / name} is missing. Clone {repository} from GitHub there.")


@click.command()
@click.argument("clones", type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path))
@click.argument("only", metavar="[REPOSITORY|COMMIT]...", nargs=-1)
def main(clones: Path, only: tuple[str, ...]) -> None:
    """Replay the commits in benchmarks/replay.txt, and print a table. CLONES has the repositories."""
    rows = [line.split() for line in COMMITS.read_text().splitlines() if line and not line.startswith("#")]
    chosen = [
        (name, each) for name, *commits in rows for each in commits if not only or {name, each} & {*only}
    ]
    same = 0
    click.echo(
        "| Repository | Commit | Files | Upstream's tree | Exceptions, or what differs |\n" + "|---" * 5 + "|"
    )
    with ModelServer() as model:
        for repository, commit in chosen:
            upstream = Upstream(find_clone(clones, repository), commit)
            with tempfile.TemporaryDirectory(prefix="wf-bot-replay-") as scratch:
                passed, remark = replay(
                    WfBot(Path(scratch, "home"), model), upstream, Path(scratch, "project")
                )
            same += passed
            verdict = "yes" if passed else "**no**"
            click.echo(f"| {repository} | {commit} | {len(upstream.entries)} | {verdict} | {remark} |")
        if model.errors:
            raise click.ClickException(f"the scripted model failed: {model.errors[0]}")
    click.echo(f"\n{same} of {len(chosen)} came out as upstream's tree, lock files aside.")


if __name__ == "__main__":
    main(prog_name="python -m benchmarks.replay")
