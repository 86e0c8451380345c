"""No model sees a file of secrets or a private key, and no branch of ours gains one."""

import base64
import json
import random
import stat

import pytest

from tests.crew import MIGRATE, Crew, done, edit, migrating, statuses
from tests.fakes.model import call
from tests.panel import Panel, claim, claims, marked, module, places

# Random bytes in the form of a key, which open nothing.
LINES = [base64.b64encode(random.Random(seed).randbytes(48)).decode() for seed in range(6)]
KEY = "\n".join(["-----BEGIN " + "RSA PRIVATE KEY-----", *LINES, "-----END RSA PRIVATE KEY-----\n"])
PASSWORD = "hunter2-0815"
FILES = {
    ".env": f"DB={PASSWORD}\n",
    "api/.ENV.production": f"DB={PASSWORD}\r\n",
    "deploy-notes": KEY,
    "gcp.json": json.dumps({"type": "service_account", "private_key": KEY}),
    "id_rsa": KEY,
    "web/.npmrc": f"//example.test/:_authToken={PASSWORD}\n",
}
SKIPPED = [{"path": path, "reason": "may hold secrets"} for path in FILES]


@pytest.fixture
def leaked(project, model):
    """The secrets that the provider or the journal has."""

    def find():
        journal = b"".join(path.read_bytes() for path in project.root.glob(".git/wf-bot/journal.db*"))
        text = json.dumps([request.body for request in model.requests]) + journal.decode(errors="replace")
        assert model.requests
        return [secret for secret in (PASSWORD, *LINES) if secret in text]

    return find


def prying():
    reads = [call("read_file", file_path=path) for path in (*FILES, "link")]
    history = [call("git_history", kind=kind, path=path) for kind in ("show", "blame") for path in FILES]
    diffs = [call("git_history", kind="diff", ref="HEAD~"), call("git_history", kind="show")]
    return [*reads, *history, *diffs, call("grep_search", pattern=".")]


@pytest.mark.parametrize("state", ["untracked", "staged", "committed"])
def test_a_review_skips_and_lists_them_and_its_agents_cannot_read_them(project, wf, model, leaked, state):
    project.commit({"a.py": module("f")})
    project.git("switch", "--quiet", "--create", "topic")
    project.commit({"a.py": module("f", bugs="f")})
    project.write(FILES | {".env.example": "DB=\n"})
    if state != "untracked":
        project.git("add", ".")
    if state == "committed":
        project.git("commit", "--message=Oops")
    model.answer = Panel(finder=lambda request: prying() if request.turn == 1 else marked(request))

    result = wf.json("review", *model.flags)

    assert not leaked()
    assert (result["skipped"], places(result)) == (SKIPPED, ["a.py:2"])
    assert ".env.example" in model.requests[0].prompt


def test_a_review_does_not_show_what_a_deleted_renamed_or_emptied_one_held(project, wf, model, leaked):
    settings = FILES[".env"] + "".join(f"OPTION_{number}=on\n" for number in range(3))
    project.commit({"a.py": "", ".env": settings, "id_rsa": KEY, "web/.npmrc": FILES["web/.npmrc"]})
    project.git("rm", "--quiet", ".env", "id_rsa")
    project.commit({"a.py": "x = 1\n", "app.conf": settings + "MORE=1\n", "web/.npmrc": "fund=false\n"})
    model.answer = Panel()

    result = wf.json("review", "--base", "HEAD~", *model.flags)

    assert not leaked()
    assert [each["path"] for each in result["skipped"]] == ["app.conf", "id_rsa", "web/.npmrc"]


def test_the_branch_of_a_reviews_fixes_holds_none(project, wf, model):
    project.commit({"a.py": module("f")})
    project.write(FILES | {"a.py": module("f", bugs="f")})
    model.answer = Panel(author=lambda _: [edit("a.py", "f_zero  # BUG", "2"), done()])

    (batch,) = wf.json("review", "--fix", *model.flags)["batches"]

    assert project.git("ls-tree", "-r", "--name-only", batch["branch"]) == "a.py"


def test_an_audit_skips_and_lists_them(project, wf, model, leaked):
    project.commit(FILES | {"a.py": module("f")})
    model.answer = Panel()

    assert wf.json("audit", *model.flags)["skipped"] == SKIPPED
    assert not leaked()


def test_a_scripts_agent_in_the_checkout_can_neither_read_nor_replace_them(project, wf, model, leaked):
    project.commit({"a.py": ""})
    project.commit({"look.js": "return await agent('Look around');"})
    project.write(FILES)
    (project.root / "link").symlink_to(".env")
    changes = [
        call("move_file", file_path=".env", new_path="plain.txt"),
        call("read_file", file_path="plain.txt"),
        call("write_file", file_path=".env", content="DB=\n"),
        call("delete_file", file_path=".env"),
    ]
    model.answer = lambda request: [*prying(), *changes] if request.turn == 1 else "Done."

    wf.json("run", "look.js", *model.flags)

    assert not leaked()
    assert (project.root / ".env").read_text() == FILES[".env"]
    assert model.requests[1].results[0] == ".env may hold secrets, so it is not yours to read or change."


def test_a_sweep_skips_them_and_edits_around_a_key_in_code(project, wf, model, leaked):
    project.commit({"a.py": f'KEY = """{KEY}"""\nvalue = old(KEY)\n', ".env": f"DB=old({PASSWORD})\n"})
    model.answer = Crew(migrating)

    result = wf.json(*MIGRATE[:2], "--grep", r"old\(", *model.flags)

    assert not leaked()
    assert (statuses(result), result["skipped"]) == ({"a.py:10": "migrated"}, SKIPPED[:1])
    assert KEY.encode() in project.show(result["batches"][0]["branch"], "a.py")


def test_a_token_in_code_is_hidden_from_the_finder_and_still_reported(project, wf, model):
    token = "glpat-" + "a1" * 10
    project.commit({"a.py": ""})
    project.write({"a.py": f'login("{token}")\n'})
    found = claim("a.py", 'login("[redacted]")', suggestion='login("[redacted]", retry=True)')
    model.answer = Panel(finder=claims(found))

    (finding,) = wf.json("review", *model.flags)["findings"]

    assert token not in json.dumps([request.body for request in model.requests])
    assert (finding["line"], finding["suggestion"]) == (1, None)


def test_other_users_cannot_read_the_journal(project, wf):
    project.commit({"one.js": "return 1;"})
    wf.json("run", "one.js")
    assert stat.S_IMODE((project.root / ".git/wf-bot").stat().st_mode) == 0o700


@pytest.mark.parametrize("job", [("review", "--base", "HEAD~1"), ("audit",)])
def test_a_dry_run_names_backups_and_settings_that_hold_secrets_and_no_others(project, wf, model, job):
    secret = [".env~", "prod.env.bak", "id_rsa.old", ".flaskenv", "env.local", "local.settings.json"]
    plain = {"tox.ini": "passenv = API_KEY\n", "text.properties": "password=Password:\n", "a.py": "x = 1\n"}
    project.commit({"b.py": "x = 1\n"})
    project.commit(dict.fromkeys(secret, "DB_PASSWORD=q8x7Lm2Pk9Rt4Vw\n") | plain)

    out = wf(*job, *model.flags, "--dry-run").out

    assert [path for path in (*secret, *plain) if f"  {path}\n" in out] == secret
