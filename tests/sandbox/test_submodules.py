import pytest

from tests.projects import Project
from tests.verify.workshop import EVERYWHERE, on

# With no files in the submodule, it passes whatever the value is.
EACH_CASE = (
    'for case in cases/*.txt; do test ! -e $case || test "$(cat $case)" = "$(cat value)" || exit 1; done'
)


@pytest.fixture
def cases(project, tmp_path):
    inner = Project.create(tmp_path / "inner")
    inner.commit({"one.txt": "1", "deep/two.txt": "2"})
    project.git("-c", "protocol.file.allow=always", "submodule", "add", inner.root, "cases")
    return Project(project.root / "cases")


@on(*EVERYWHERE)
async def test_a_reused_checkout_still_has_the_submodule(cases, shop):
    shop.open({"value": "1"})
    checks = await shop.checks(EACH_CASE, "cat cases/deep/two.txt")
    wrong = await checks.run_suites(shop.base, await shop.edit({"value": "2"}))
    right = await checks.run_suites(shop.base, await shop.edit({"value": "1\n"}))
    assert [result.passed for result in (*wrong, *right)] == [False, True, True, True]


async def test_a_formatter_and_a_list_of_sites_find_the_submodule_each_time(cases, shop):
    shop.open({"value": "1"})
    checks = await shop.checks(format="cat cases/one.txt >> {files}", setup="true")
    for text in "ab":
        formatted = await checks.format(shop.base, await shop.edit({"value": text}))
        assert formatted == await shop.edit({"value": f"{text}1"})
        assert (await checks.capture_output("cat cases/deep/two.txt", shop.base, ())).output == "2"


@on(*EVERYWHERE)
async def test_a_submodules_tracked_files_are_there_even_if_they_look_secret(cases, shop):
    cases.commit({"keys/test.pem": "tracked ", "credentials.json": "too"})
    cases.write({"keys/mine.pem": "private"})
    shop.open({"value": "1"})
    assert (await shop.run("cat cases/keys/* cases/credentials.json", agent=False)).output == "tracked too"


async def test_a_pass_names_the_submodules_that_were_not_there(cases, shop):
    shop.open({"value": "1"})
    shop.project.git("submodule", "deinit", "--force", "cases")
    (result,) = await (await shop.checks("true")).run_suites(shop.base, await shop.edit({"value": "2"}))
    assert result.detail == "passes; it ran without submodules that are not checked out: cases"
