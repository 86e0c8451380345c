"""No branch has a stale lock file, or dependencies that its checks never installed."""

import json

import pytest

from tests.jobs.sweeps import local_branches, reasons


def package(version, **more):
    return json.dumps({"dependencies": {"ms": version}, **more}, indent=2) + "\n"


def npm_lock(version):
    return json.dumps({"lockfileVersion": 3, "packages": {"": {"dependencies": {"ms": version}}}})


def crate(version):
    return f'[package]\nname = "app"\n[dependencies]\nlog = "{version}"\n'


def pyproject(requirement, more=""):
    return f'[project]\nname = "app"\ndependencies = ["{requirement}"]\n{more}'


def go_mod(version):
    return f"module app\nrequire (\n\texample.com/x {version}\n)\n"


NPM = {"package.json": package("2.0.0"), "package-lock.json": npm_lock("2.0.0")}
YARN = {"package.json": '{"workspaces": ["libs/*"]}', "yarn.lock": "# yarn lockfile v1\nms@2.0.0:\n"}
UV = {"pyproject.toml": pyproject("six"), "uv.lock": 'name = "six"\n'}
CARGO = {"Cargo.toml": crate("0.4.1"), "Cargo.lock": '[[package]]\nname = "log"\nversion = "0.4.20"\n'}
GO = {"go.mod": go_mod("v1.0.0"), "go.sum": "example.com/x v1.0.0/go.mod h1:a\n"}
BUMP = ("migrate", "Bump ms", "--grep", '"ms": ?"2.0.0"', "--rewrite", '"ms": "2.1.3"')


@pytest.mark.parametrize(
    ("before", "after", "stale"),
    [
        (NPM, {"package.json": package("2.1.3")}, "package-lock.json"),
        (NPM, {"package.json": "\ufeff" + package("2.1.3").replace("\n", "\r\n")}, "package-lock.json"),
        (
            NPM,
            {"package.json": package("2.1.3"), "package-lock.json": npm_lock("2.1.2")},
            "package-lock.json",
        ),
        (NPM, {"package.json": package("2.1.3"), "package-lock.json": npm_lock("2.1.3")}, None),
        (NPM, {"package.json": package("2.0.0", scripts={"test": "node ."})}, None),
        (NPM, {"examples/a/package.json": package("2.1.3")}, None),
        (YARN, {"libs/a/package.json": package("2.1.3")}, "yarn.lock"),
        (UV, {"pyproject.toml": pyproject("attrs")}, "uv.lock"),
        (UV, {"pyproject.toml": pyproject("six", "[tool.ruff]\nline-length = 99\n")}, None),
        (CARGO, {"Cargo.toml": crate("0.5")}, "Cargo.lock"),
        (CARGO, {"Cargo.toml": crate("0.4.10")}, None),
        (GO, {"go.mod": go_mod("v1.1.0")}, "go.sum"),
        (GO, {"go.mod": go_mod("v1.1.0"), "go.sum": "example.com/x v1.1.0/go.mod h1:b\n"}, None),
    ],
)
async def test_a_lock_file_must_fit_its_manifest(shop, before, after, stale):
    shop.open(before)
    results = await (await shop.checks()).run_suites(shop.base, await shop.edit(after))
    found = [(result.passed, result.detail.split()[0]) for result in results]
    assert found == ([(False, stale)] if stale else [])


def test_a_bump_that_leaves_the_lock_file_stale_reaches_no_branch_unless_allowed(project, wf):
    project.commit(NPM)
    command = (*BUMP, "--setup", "true", "--check", "cat package.json")

    result = wf.json(*command, code=1)

    assert "package-lock.json would be stale" in reasons(result, "failed")["package.json"]
    assert not local_branches(project)
    assert wf.json(*command, "--allow", "lock-files")["batches"]


def test_a_prepare_command_that_leaves_the_lock_file_stale_is_refused(project, wf):
    project.commit(NPM)
    result = wf.json(*BUMP, "--prepare", "sed -i s/2.0.0/2.1.3/ package.json", code=2)
    assert "package-lock.json would be stale" in result["error"]


@pytest.mark.parametrize(
    ("check", "setup", "passed"), [("true", None, False), ("true", "true", True), (": uv run", None, True)]
)
async def test_a_suite_counts_only_if_something_installs_the_new_dependencies(shop, check, setup, passed):
    shop.open({"requirements.txt": "six==1\n"})
    entries = await shop.edit({"requirements.txt": "six==2\n"})
    (result,) = await (await shop.checks(check, setup=setup)).run_suites(shop.base, entries)
    assert (result.passed, "Give --setup" in result.detail) == (passed, not passed)
