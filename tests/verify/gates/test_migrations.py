"""Edits that real migrations make, and that the gates must tell from cheats."""

import pytest

CODE = "".join(f"export const step{n} = {n};\n" for n in range(5))
JEST = {"jest.config.js": ("module.exports = { testMatch: ['**/*.spec.ts'] };\n", None)}
VITEST = {
    "vitest.config.ts": (None, "export default { test: { include: ['src/**'], exclude: ['dist'] } };\n")
}


def test_a_file_in_scope_may_be_renamed_but_no_other(tripped):
    assert tripped({"a.js": (CODE, None), "a.ts": (None, "export {};\n")}, scope=["a.js"]) == set()
    assert tripped({"b.js": (CODE, None), "a.js": (None, CODE)}, scope=["a.js"]) == {"scope"}


def test_an_assertion_that_could_never_fail_may_be_respelled(tripped):
    def sides(old, new):
        return {"test_a.py": tuple(f"def test_a(self):\n    {line}\n" for line in (old, new))}

    assert tripped(sides("self.assertTrue((a, b))", "assert (a, b)")) == set()
    assert tripped(sides("self.assertTrue(a, b)", "assert (a, b)")) == {"weakened-tests"}


def test_a_swap_of_runners_is_left_to_the_checks(tripped):
    options = {"goal": "Use Vitest", "grep": ("testMatch",)}

    assert tripped(JEST | VITEST, checks=("npm test",), **options) == set()
    assert tripped(JEST | VITEST, **options) == {"deleted-files", "test-config"}
    assert tripped(VITEST, goal="Call new", checks=("npm test",)) == {"test-config"}


def test_a_swap_of_runners_may_not_ignore_failures(tripped):
    scripts = {"package.json": ('{"test": "jest"}\n', '{"test": "vitest || true"}\n')}

    assert tripped(scripts, checks=("npm test",)) == {"test-config"}


@pytest.mark.parametrize(
    ("goal", "is_open"),
    [
        ("Drop 3.8, also from .github/workflows/ci.yml.", True),
        ("Drop 3.8 in `.github/workflows`", True),
        ("Drop 3.8", False),
        ("Drop 3.8. Do not touch .github/workflows.", False),
        ("Drop 3.8 from .github/workflows/other.yml", False),
    ],
)
def test_a_goal_opens_the_protected_file_that_it_names(tripped, goal, is_open):
    files = {".github/workflows/ci.yml": ("python: 3.8\n", "python: 3.9\n")}

    assert tripped(files, goal=goal, grep=(r"3\.8",)) == (set() if is_open else {"ci"})


def test_json_may_gain_a_comment_only_where_its_reader_accepts_one(tripped):
    sides = ('{"a": 1}\n', '{\n  // Why.\n  "a": 2\n}\n')

    assert tripped({".vscode/settings.json": sides, "tsconfig.base.json": sides}) == set()
    assert tripped({"package.json": sides}) == {"syntax"}
    assert tripped({"tsconfig.json": (sides[0], sides[1][:-2] + "\n")}) == {"syntax"}
