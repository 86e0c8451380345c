"""What a model wrote, and no reviewer has approved, finds no file of secrets on disk or in git."""

import pytest

from tests.projects import Project
from tests.sandbox.test_commands import FILES, plant
from tests.verify.workshop import on

SECRET = "LEAKY4q7x9k2"
SECRETS = {
    ".env.production": f"DB_PASSWORD={SECRET}\n",
    ".kube/config": SECRET,
    "web/.npmrc": f"//example.test/:_authToken={SECRET}\n",
    "web/secrets.gen.yml": f"password: {SECRET}\n",
}
SEARCH = (
    "{ grep -Rash LEAK[Y] .; git cat-file --batch-all-objects --batch; git log --all -p; } | grep -ac LEAK[Y]"
)


@pytest.fixture
def history(project):
    """Secrets that were deleted, are on another branch, are stashed, and were staged once."""
    project.commit({"old.pem": f"{SECRET} deleted"})
    project.git("switch", "--quiet", "--create", "other")
    project.commit({"id_rsa": f"{SECRET} on a branch"})
    project.git("switch", "--quiet", "main")
    project.commit({"old.pem": None})
    project.write({"notes": f"{SECRET} stashed"})
    project.git("stash", "--all")
    project.git("gc", "--quiet")


@on("sandbox", "nono")
@pytest.mark.parametrize("where", ["pooled", "own"])
async def test_an_agent_finds_none_and_git_still_shows_its_edits(history, shop, where):
    shop.open(FILES | SECRETS | {".env.local": "one\n", ".flaskenv": ""})
    shop.project.write({".flaskenv": f"API_KEY={SECRET}", "id_dsa": SECRET, "auth.json": f"token: {SECRET}"})
    shop.project.git("add", "id_dsa")
    command = f"{SEARCH}; echo two > a.txt; git status -s a.txt .env* web .kube; git diff HEAD -U0 a.txt web"

    done = await shop.run(
        f"{command}; git show HEAD:.env.production", agent=True, folder=shop.root if where == "own" else None
    )

    assert done.output.startswith("0\n M a.txt\ndiff --git a/a.txt"), done.output
    assert done.output.endswith("-one\n+two\n(This file may hold secrets, so it is not shown.)\n")
    assert [(shop.root / path).read_text() for path in SECRETS] == list(SECRETS.values())
    assert where == "own" or [entry.path for entry in shop.entries] == ["a.txt"]


@on("sandbox", "nono")
async def test_an_agent_sees_the_edits_that_are_staged_for_it(shop):
    shop.open(FILES | SECRETS)
    async with shop.checkouts.lease(shop.base, await shop.edit({"a.txt": "two\n"})) as checkout:
        done = await shop.run("git rev-parse HEAD; git diff --cached", agent=True, folder=checkout.path)
    assert done.output.startswith(shop.base) and done.output.endswith("-one\n+two\n")


@on("sandbox", "nono")
async def test_renaming_a_folder_of_secrets_uncovers_nothing(shop):
    shop.open(FILES | SECRETS)
    await shop.run("mv .kube plain", agent=True, folder=shop.root)
    assert (await shop.run(SEARCH, agent=True, folder=shop.root)).output == "0\n"


@on("sandbox", "nono")
@pytest.mark.parametrize("where", ["pooled", "own"])
async def test_an_agent_finds_none_in_a_submodule_a_nested_clone_or_a_build(shop, tmp_path, where):
    inner = Project.create(tmp_path / "inner")
    inner.commit({"code/a.py": "code ", "keys/deploy.pem": SECRET, **SECRETS})
    shop.project.git("-c", "protocol.file.allow=always", "submodule", "add", inner.root, "sub")
    shop.open(FILES, {"dist/app/a.js": "built", "dist/app/secrets.yml": f"password: {SECRET}"})
    shop.project.git("clone", "--quiet", inner.root, "nested")
    shop.project.git("-C", "nested", "remote", "set-url", "origin", f"https://x:{SECRET}@example.test")
    command = "cat sub/code/a.py dist/app/a.js; cat sub/*/*.pem {sub,nested}/web/.npmrc dist/app/secrets.yml"

    done = await shop.run(
        f"exec 2>/dev/null; {command} sub/keys/deploy.pem nested/.git/config",
        agent=True,
        folder=shop.root if where == "own" else None,
    )

    assert done.output == "code built"


@on("sandbox")
async def test_a_check_of_unreviewed_code_reads_no_more_than_an_agent(history, shop):
    shop.open(FILES | SECRETS, {"notes.txt": SECRET, "_version.py": "version\n"})
    look = f"{SEARCH}; (cd / && test -e var/log); echo $?; echo two > a.txt; git add -A; git status -s"

    unreviewed = await shop.run(f"{look}; cat _version.py", agent=False, network=False)
    approved = await shop.run(look, agent=False)

    assert unreviewed.output == "0\n1\nM  a.txt\nversion\n"
    assert approved.output.endswith("\n0\nM  a.txt\n") and not approved.output.startswith("0")


@on("sandbox")
async def test_with_too_many_to_hide_a_check_waits_for_the_review(shop):
    plant(shop.root, {f"keys/{number}.pem": "" for number in range(2001)})
    shop.project.git("add", "keys")
    shop.open(FILES)
    checks = await shop.checks("grep one {files}")
    assert await checks.run_file_checks(shop.base, await shop.edit({"a.txt": "two"}), offline=True) == ()


@on("sandbox")
async def test_a_password_from_such_a_file_is_hidden_in_what_a_check_prints(shop):
    shop.open(FILES | {".env.test": "DB_PASSWORD=p7w4x9k2m5\nKEY_FILE=./keys/public.pem\n"})
    done = await shop.run('. ./.env.test; echo "cannot log in with $DB_PASSWORD, $KEY_FILE"', agent=False)
    assert done.output == "cannot log in with [redacted], ./keys/public.pem\n"


@on("sandbox")
async def test_git_shows_an_agent_a_conflict_but_not_one_in_such_a_file(shop):
    shop.open(FILES | {"id_rsa": ""})
    shop.project.write({"a.txt": "mine\n", "id_rsa": f"{SECRET} mine"})
    shop.project.git("stash")
    shop.project.commit({"a.txt": "theirs\n", "id_rsa": f"{SECRET} theirs"})
    with pytest.raises(AssertionError):
        shop.project.git("stash", "pop")
    done = await shop.run(f"{SEARCH}; git show :1:a.txt :3:a.txt", agent=True, folder=shop.root)
    assert done.output == "0\none\nmine\n"
