"""The project's package manager locks and installs what a change declares, once the change is approved."""

import json
import shutil
import subprocess

import pytest

from tests.crew import Crew, asked, done, edit, verdicts
from tests.fakes import npm_registry
from tests.fakes.model import call
from tests.jobs.sweeps import local_branches, reasons

pytestmark = pytest.mark.skipif(not shutil.which("npm"), reason="npm is not installed")

BUMP = ("migrate", "Bump ms", "--grep", '"ms": "1.0.0"')
BRANCH = "wf-bot/bump-ms/all"
# Fails unless every dependency is installed in the version that package.json gives.
TEST = """for (const [name, version] of Object.entries(require("./package.json").dependencies))
  require("assert").equal(require(name), version);
"""


@pytest.fixture
def registry(project, home, monkeypatch):
    """A registry, and a project that has installed ms 1.0.0 from it."""
    with npm_registry.serve() as server:
        server.publish("ms", "1.0.0")
        server.publish("ms", "2.0.0")
        server.publish("pad", "1.0.0", day="2020-02-03")
        monkeypatch.setenv("npm_config_registry", server.url)
        (home / ".npmrc").write_text("update-notifier=false\naudit=false\n")
        manifest = {"name": "app", "dependencies": {"ms": "1.0.0"}}
        project.write({"package.json": json.dumps(manifest, indent=2) + "\n"})
        subprocess.run(["npm", "install"], cwd=project.root, check=True, capture_output=True)
        project.commit({".gitignore": "node_modules\n", "test.js": TEST})
        server.requests.clear()
        yield server


def locked(project):
    packages = json.loads(project.git("show", f"{BRANCH}:package-lock.json"))["packages"]
    return {path.removeprefix("node_modules/"): each["version"] for path, each in packages.items() if path}


def test_a_rule_that_bumps_a_package_is_locked_and_checked_with_it_installed(project, wf, registry):
    result = wf.json(*BUMP, "--rewrite", '"ms": "2.0.0"', "--check", "node test.js")

    assert result["batches"][0]["files"] == ["package-lock.json", "package.json"]
    assert locked(project) == {"ms": "2.0.0"}
    assert "1.0.0" in (project.root / "node_modules/ms/index.js").read_text()


def test_a_version_that_the_registry_lacks_fails_with_the_package_managers_words(project, wf, registry):
    result = wf.json(*BUMP, "--rewrite", '"ms": "9.0.0"', code=1)

    reason = reasons(result, "failed")["package.json"]
    assert "npm could not update package-lock.json" in reason
    assert "ms@9.0.0" in reason
    assert not local_branches(project)


def test_locking_runs_no_script(project, wf, registry):
    manifest = json.loads((project.root / "package.json").read_text())
    scripts = dict.fromkeys(("preinstall", "prepare"), "exit 1")
    project.commit({"package.json": json.dumps(manifest | {"scripts": scripts})})

    wf.json(*BUMP, "--prepare", "sed -i s/1.0.0/2.0.0/ package.json")

    assert locked(project) == {"ms": "2.0.0"}


def test_a_new_package_is_reviewed_before_it_is_fetched_and_heads_the_pull_request(
    project, wf, model, github, registry
):
    def review(request):
        assert not registry.downloads()
        return verdicts(request)

    github.host(project)
    swap = edit("package.json", '"ms": "1.0.0"', '"pad": "1.0.0"')
    model.answer = Crew(author=lambda request: [swap, done()], reviewer=review)

    wf.json(*BUMP, "--check", "node test.js", "--check", "cat {files}", "--pr", *model.flags)

    (request,) = asked(model, "reviewer")
    assert "pad 1.0.0 in package.json: first published 2020-02-03" in request.prompt
    assert "repository https://example.com/pad" in request.prompt
    assert locked(project) == {"pad": "1.0.0"}
    (pull,) = github.pulls.values()
    assert pull.body.startswith("### New packages\n\n- `pad 1.0.0` in `package.json`: first published")


def test_an_author_may_not_write_a_lock_file_or_name_a_source(project, wf, model, registry):
    steps = [
        edit("package.json", '"1.0.0"', f'"{registry.url}/ms/-/ms-2.0.0.tgz"'),
        call("write_file", file_path="package-lock.json", content="{}\n"),
        done(also_changed=["package-lock.json"]),
    ]
    model.answer = Crew(author=lambda request: steps)

    wf.json(*BUMP, *model.flags, code=1)

    reason = str(asked(model, "author")[1].body)
    assert "(gate lock-files)" in reason
    assert "(gate package-sources)" in reason
    assert not registry.requests


def test_an_author_reads_and_runs_the_packages_that_the_first_step_brought(project, wf, model, registry):
    project.commit({"a.js": "old();\n"})
    looks = [
        call("read_file", file_path="node_modules/ms/index.js"),
        call("run_shell_command", command="node -p 'require(\"ms\")'"),
    ]
    model.answer = Crew(author=lambda r: looks if r.turn == 1 else [edit("a.js", "old", "now"), done()])
    role = "---\nname: author\ndescription: Edits\n---\nEdit the files.\n"
    project.write({".wf-bot/agents/author.md": role})

    prepare = ("--prepare", "sed -i s/1.0.0/2.0.0/ package.json")
    wf.json("migrate", "Call now", "--grep", r"old\(", *prepare, "--check", "node test.js", *model.flags)

    read, ran = asked(model, "author")[1].results
    assert "2.0.0" in read
    assert ran.startswith("2.0.0")
