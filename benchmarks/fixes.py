"""python -m benchmarks.fixes: has `wf-bot fix` repair real branches, with an author that knows the answer.

It measures the machinery and not a model: whether a right fix gets through, and half of one does not.
"""

import json
import re
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click

from benchmarks.rows import line
from tests.crew import Crew, done, site_ids
from tests.fakes.model import ModelServer, call
from tests.fakes.model_script import Request
from tests.projects import Project


@dataclass(frozen=True)
class Hunk:
    path: str
    old: str
    new: str


@dataclass(frozen=True)
class BrokenBranch:
    """A folder with `repo`, which is checked out and installed, `case.json` and the right `fix.patch`."""

    folder: Path

    @property
    def project(self) -> Project:
        return Project(self.folder / "repo")

    @property
    def commands(self) -> dict[str, str]:
        """Return `check`, and `setup` if there is one."""
        return dict(json.loads((self.folder / "case.json").read_text()))

    def read_hunks(self) -> list[Hunk]:
        hunks = []
        files = re.split(r"(?m)^--- .*\n\+\+\+ (?:b/)?(.*)\n", (self.folder / "fix.patch").read_text())
        for path, patch in zip(files[1::2], files[2::2], strict=True):
            for body in re.split(r"(?m)^@@.*\n", patch)[1:]:
                old, new = (re.findall(rf"(?m)^[ {sign}](.*)", body) for sign in "-+")
                hunks.append(Hunk(path, "\n".join(old), "\n".join(new)))
        return hunks

    def passes_with(self, hunks: Sequence[Hunk]) -> bool:
        """Run the check with these hunks applied, with no help from wf-bot."""
        for hunk in hunks:
            file = self.project.root / hunk.path
            file.write_text(file.read_text().replace(hunk.old, hunk.new, 1))
        return self._check_and_restore()

    def passes_on(self, branch: str) -> bool:
        self.project.git("checkout", branch, "--", ".")
        return self._check_and_restore()

    def _check_and_restore(self) -> bool:
        command = ["env", "PYTHONDONTWRITEBYTECODE=1", "bash", "-c", self.commands["check"]]
        code = subprocess.run(command, cwd=self.project.root, capture_output=True, check=False).returncode
        self.project.git("reset", "--hard", "--quiet")
        self.project.git("clean", "-fdq")
        return code == 0


@dataclass(frozen=True)
class PatchAuthor:
    """Applies the hunks in its own files. An agent that is given no files applies them all."""

    hunks: Sequence[Hunk]

    def __call__(self, request: Request) -> object:
        own = re.search(r"(?m)^Your files: (.*)", request.prompt)
        hunks = [hunk for hunk in self.hunks if not own or hunk.path in own[1].split(", ")]
        edited = {hunk.path for hunk in hunks}
        # It edits first and reports after, since a hunk that an earlier author applied fails now.
        if hunks and request.turn == 1:
            return [call("edit", file_path=it.path, old_string=it.old, new_string=it.new) for it in hunks]
        sites = site_ids(request)
        unchanged = sites if request.turn > 2 else [s for s in sites if s.partition(":")[0] not in edited]
        return done([(site, "The cause is in another file.") for site in unchanged])


def run_fix(case: BrokenBranch, hunks: Sequence[Hunk]) -> tuple[int, dict[str, Any]]:
    """Run `wf-bot fix` with an author that has these hunks. Return its exit code and its JSON."""
    options = [f"--{name}={command}" for name, command in case.commands.items()]
    with ModelServer(Crew(PatchAuthor(hunks))) as model, tempfile.TemporaryDirectory() as home:
        command = [Path(sys.executable).with_name("wf-bot"), "fix", *options, *model.flags, "--json"]
        ran = subprocess.run(
            ["env", f"XDG_CONFIG_HOME={home}", *command],
            cwd=case.project.root,
            capture_output=True,
            check=False,
        )
    return ran.returncode, json.loads(ran.stdout)


def find_needed_hunk(case: BrokenBranch, hunks: Sequence[Hunk]) -> Hunk | None:
    """Return the last hunk without which the check fails."""
    return next(
        (it for it in reversed(hunks) if not case.passes_with([h for h in hunks if h is not it])), None
    )


@click.command()
@click.argument("folder", type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path))
@click.argument("names", nargs=-1)
@click.option(
    "--withhold", is_flag=True, help="Keep one needed hunk from the author. No case may then be done."
)
def main(folder: Path, names: tuple[str, ...], withhold: bool) -> None:
    """Run the cases in FOLDER, or those that are named, and print a Markdown table.

    Each is a folder with `repo`, `fix.patch`, and `case.json`, which gives `check` and perhaps `setup`.
    The check also runs in `repo` with no sandbox, and uncommitted work there is discarded.
    """
    cases = [BrokenBranch(file.parent) for file in sorted(folder.glob("*/case.json"))]
    cases = [case for case in cases if not names or case.folder.name in names]
    click.echo(line(["Case", "Exit", "Sites", "Requests", "Result"]) + "\n" + line(["---"] * 5))
    right = 0
    for case in cases:
        hunks = case.read_hunks()
        withheld = find_needed_hunk(case, hunks) if withhold else None
        code, result = run_fix(case, [hunk for hunk in hunks if hunk is not withheld])
        branches = [batch["branch"] for batch in result.get("batches", [])]
        if withhold:
            is_right, words = code != 0 and not branches, "not done"
        else:
            is_right, words = code == 0 and len(branches) == 1 and case.passes_on(branches[0]), "green"
        right += is_right
        said = words if is_right else f"**wrong**: {' '.join(str(result.get('error')).split())[:400]}"
        figures = code, len(result.get("sites", [])), (result.get("usage") or {}).get("requests", 0)
        click.echo(line([case.folder.name, *map(str, figures), said]))
    click.echo(f"\n{right} of {len(cases)} as they should be.")


if __name__ == "__main__":
    main(prog_name="python -m benchmarks.fixes")
