"""Records the fixtures by running a released wf-bot against the fakes. See README.md."""

import argparse
import json
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import pytest

from benchmarks.crew import RENAME
from benchmarks.crew import Crew as LearningCrew
from tests.conftest import clear_environment
from tests.crew import MIGRATE, Crew, done, edit, migrating, modules, path_of, verdicts
from tests.fakes.github import FakeGitHub
from tests.fakes.model import ModelServer, costing, status
from tests.graphs import by_node, saved
from tests.panel import Panel, module
from tests.projects import Project
from tests.stored.snapshots import empty_project, save_github, save_project, start_action_job

SCRIPT = """const advice = await agent("Give advice");
const verify = {scope: ["a.py"], sites: [{path: "a.py", line: 1}]};
const change = await agent("Call new", {isolation: "worktree", verify});
await agent("Right?", {reviews: [change]});
return [advice, await agent("Sum up")];
"""
LISTER = "grep -Hn old a.py || grep -Hn caller b.py"
"""It lists b.py only once a.py is migrated, which leaves a leftover row in the ledger."""


@dataclass
class Recording:
    executable: Path
    folder: Path
    project: Project
    model: ModelServer
    github: FakeGitHub
    monkeypatch: pytest.MonkeyPatch

    def run(self, *args, code=0):
        """Run the released command, and save the JSON that it prints."""
        command = [self.executable, *map(str, args), "--json"]
        ran = subprocess.run(command, cwd=self.project.root, capture_output=True, text=True)
        assert ran.returncode == code, ran.stdout + ran.stderr
        (self.folder / "result.json").write_text(ran.stdout)

    def commit(self, files):
        self.project.commit(files)
        self.github.host(self.project)

    def save_journal(self):
        save_project(self.project, self.folder, with_journal=True)

    def save_clone(self):
        save_project(self.project, self.folder, with_journal=False)

    def save_posts(self):
        self.save_clone()
        save_github(self.github, self.folder)


def numbered_modules(count):
    return {f"m{number:02}.py": f"value = old({number})\n" for number in range(count)}


def leaving(path):
    """An author who migrates every file but this one."""
    return lambda r: done([(f"{path}:1", "Not ours.")]) if path_of(r) == path else migrating(r)


def record_finished_migration(it):
    it.commit(modules("a/x", "b/x", "c/x"))
    it.model.answer = Crew(leaving("c/x.py"))
    it.run(*MIGRATE, "--check", "! grep -rq broken a b", "--max-files", 1, "--draft", *it.model.flags)
    it.save_journal()


def record_stopped_migration(it):
    """The budget pays for the scout, the pilot and the learner, but no review of the rule's changes."""
    it.commit(numbered_modules(30))
    it.model.answer = lambda request: costing(90, 10, LearningCrew(RENAME)(request))
    it.run("migrate", "Call new", "--budget", 1300, "--concurrency", 1, *it.model.flags, code=3)
    it.save_journal()


def record_script(it):
    it.commit(modules("a") | {"fix.js": SCRIPT})
    it.model.answer = Crew(other=lambda request: status(401) if "Sum up" in request.prompt else "Be careful.")
    it.run("run", "fix.js", *it.model.flags, code=3)
    it.save_journal()


def record_waiting_graph(it):
    nodes = {
        "fix": {"policy": "edit", "isolation": "worktree", "verify": {"scope": ["a.py"]}},
        "judge": {"needs": ["fix"], "reviews": ["fix"], "role": "reviewer"},
        "gate": {"needs": ["judge"], "acceptance": "manual"},
        "last": {"needs": ["gate"]},
    }
    it.commit(modules("a") | saved(nodes))
    it.model.answer = by_node(fix=[edit("a.py", "old", "new"), done()], judge=verdicts)
    it.run("run", "g", *it.model.flags, code=3)
    it.save_journal()


def audit(it, *options):
    it.commit({"a.py": module("f", "g", bugs="g"), "b.py": module("h")})
    it.model.answer = Panel()
    it.run("audit", *options, *it.model.flags)


def record_audit_memory(it):
    audit(it)
    it.save_journal()


def record_audit_issue(it):
    audit(it, "--post")
    it.save_posts()


def record_pull_requests(it):
    """A scout finds the sites, so the markers also hold its search."""
    it.commit(modules("a/x", "a/y", "b/x", "c/x"))
    it.model.answer = Crew(leaving("a/y.py"), other=LearningCrew(RENAME))
    it.run("migrate", "Call new", "--pr", "--max-files", 2, "--max-prs", 1, *it.model.flags)
    it.save_posts()


def record_review(it):
    it.commit({"a.py": module("f", "g", "h")})
    it.github.commit("feature", {"a.py": module("f", "g", "h", bugs="gh"), "c.py": "c = 1\n"})
    it.github.open_pull("feature", author="maintainer")
    it.model.answer = Panel()
    it.run("review", "--pr", 1, "--post", *it.model.flags)
    it.save_posts()


def record_action_state(it):
    """The migration is finished, and GitHub then refuses its pull request."""
    it.commit(modules("a"))
    it.model.answer = Crew()
    it.github.fail("POST .*/pulls", 401)
    options = "--pattern 'old($A)' --lang python"
    outputs = start_action_job(it.project, it.model, it.monkeypatch, goal="Call new", options=options)
    it.run("action", "plan")
    subprocess.run([it.executable, "action", "run"], cwd=it.project.root, capture_output=True)
    assert outputs()["status"] == "stopped"
    shutil.copy(it.project.root / outputs()["state"], it.folder / "state.bin")
    kept = {name: outputs()[name] for name in ("run-id", "state", "cache-family")}
    (it.folder / "result.json").write_text(json.dumps(kept, indent=2) + "\n")
    it.save_clone()


def record_shard(it):
    it.commit(modules("a") | {"b.py": "caller = 1\n"})
    it.model.answer = Crew()
    out = it.project.root.parent / "out"
    it.run("migrate", "Call new", "--sites-from", LISTER, "--out", out, *it.model.flags, code=1)
    shutil.copy(out / "shard-1-of-1.zip", it.folder)
    it.save_clone()


def record_recipe(it):
    it.commit(numbered_modules(12))
    it.model.answer = LearningCrew(RENAME)
    it.run("migrate", "Call new", "--save-recipe", "call-new.yml", *it.model.flags)
    shutil.copy(it.project.root / "call-new.yml", it.folder)
    it.save_clone()


RECORDERS = {name.removeprefix("record_"): f for name, f in globals().items() if name.startswith("record_")}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("executable", type=Path, help="the released wf-bot")
    parser.add_argument("out", type=Path)
    parser.add_argument("names", nargs="*", default=list(RECORDERS))
    options = parser.parse_args()
    for name in options.names:
        folder = options.out.absolute() / name
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        with tempfile.TemporaryDirectory() as home, pytest.MonkeyPatch.context() as monkeypatch:
            clear_environment(monkeypatch, home)
            with empty_project(name, monkeypatch) as project, ModelServer() as model, FakeGitHub(home) as hub:
                for variable, value in (hub.environment | {"WF_BOT_WRITE_SECONDS": "0"}).items():
                    monkeypatch.setenv(variable, value)
                RECORDERS[name](
                    Recording(options.executable.absolute(), folder, project, model, hub, monkeypatch)
                )
                assert not model.errors, model.errors


if __name__ == "__main__":
    main()
