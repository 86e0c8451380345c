"""Planned dependencies are written into manifests, and a model's are told from URLs, paths and options."""

import pytest

from bot.core.data.packages import DependencyChange as Dependency
from bot.core.errors import Refused
from bot.verify.packages.editing import apply_dependency_changes
from bot.verify.packages.manifests import is_manifest
from bot.verify.packages.projects import find_changed_projects
from bot.verify.packages.sources import find_package_failures

NODE = '{\n\t"files": ["a", "b"],\n\t"dependencies": {\n\t\t"a": "1",\n\t\t"c": "1"\n\t}\n}\n'
PYTHON = """[project]
dependencies = [
    "Pydantic[email] >=1,<2 ; python_version > '3'",  # why
    "six",
]
"""
CARGO = '[package]\nname = "app"\n\n[dependencies]\nurl = { version = "1", features = ["x"] } # why\n'
POETRY = '[tool.poetry.dependencies]\npython = "^3.9"\nsix = "^1"\n'
GO = "module app\n\nrequire (\n\texample.com/x v1.0.0 // why\n)\n"


@pytest.mark.parametrize(
    ("path", "text", "change", "old", "new"),
    [
        ("package.json", NODE, Dependency("b", "^2"), '\t\t"c"', '\t\t"b": "^2",\n\t\t"c"'),
        ("package.json", NODE, Dependency("c", "2", dev=True), '"c": "1"', '"c": "2"'),
        ("package.json", NODE, Dependency("c", remove=True), ',\n\t\t"c": "1"', ""),
        (
            "package.json",
            NODE,
            Dependency("@t/d", "3", dev=True),
            "\t}\n",
            '\t},\n\t"devDependencies": {\n\t\t"@t/d": "3"\n\t}\n',
        ),
        ("pyproject.toml", PYTHON, Dependency("pydantic", "2.1"), " >=1,<2", ">=2.1"),
        ("pyproject.toml", PYTHON, Dependency("six", remove=True), '    "six",\n', ""),
        ("pyproject.toml", PYTHON, Dependency("attrs", "==1"), '"six",\n', '"six",\n    "attrs==1",\n'),
        (
            "pyproject.toml",
            PYTHON,
            Dependency("ruff", ">=1", dev=True),
            ",\n]\n",
            ',\n]\n\n[dependency-groups]\ndev = ["ruff>=1"]\n',
        ),
        ("pyproject.toml", POETRY, Dependency("attrs", "^2"), '"^1"\n', '"^1"\nattrs = "^2"\n'),
        ("requirements.txt", "-r a.txt\nsix==1  # why\n", Dependency("six", "==2"), "==1", "==2"),
        ("Cargo.toml", CARGO, Dependency("url", "2"), '"1"', '"2"'),
        ("go.mod", GO, Dependency("example.com/x", "1.2.0"), "v1.0.0", "v1.2.0"),
    ],
)
async def test_only_the_dependency_changes(shop, path, text, change, old, new):
    def as_on_windows(text):
        return ("\ufeff" + text.replace("\n", "\r\n")).encode()

    shop.open({path: as_on_windows(text)})
    (entry,) = await apply_dependency_changes(shop.repo, shop.base, [change])
    assert await shop.repo.read(entry.new.blob) == as_on_windows(text.replace(old, new))


async def test_a_plan_gives_only_names_and_versions(shop):
    shop.open({"package.json": NODE, "requirements.txt": "six\n"})
    versions = ("https://example.com/a.tgz", "a.tgz", "../a", "me/a", "npm:b@1", "--force", "1 --pre", "")
    changes = [Dependency("six", version) for version in versions]
    changes += [Dependency(name, "1", manifest="package.json") for name in ("-g", "../a", "a b", "a@b")]
    for change in (*changes, Dependency("new", "1"), Dependency("a", "1", manifest="pom.xml")):
        with pytest.raises(Refused):
            await apply_dependency_changes(shop.repo, shop.base, [change])


async def test_an_edit_gives_only_names_and_versions(shop):
    before = {"package.json": NODE, "pyproject.toml": PYTHON, "Cargo.toml": CARGO, "go.mod": GO}
    before |= {"requirements.txt": "-e .\n", ".npmrc": "@corp:registry=https://npm.example.com\n"}
    before["a/.npmrc"] = "//npm.example.com/:_authToken=Zk3qP9vT7xLm2RbW8sYd\n"
    shop.open(before)

    async def is_refused(path, old, new):
        text = before.get(path, "")
        entries = await shop.edit({path: text.replace(old, new, 1) if old else text + new})
        return bool(await find_package_failures(shop.repo, entries, ()))

    for version in "github:me/a", "me/a", "file:../a", "npm:b@1", "a.tgz", "workspace:../a", "1 --force":
        assert await is_refused("package.json", '"1"', f'"{version}"'), version
    for version in ">=1 <3 || 4", "1.0.0 - 2", "next", "workspace:^", "catalog:":
        assert not await is_refused("package.json", '"1"', f'"{version}"'), version
    assert await is_refused("package.json", '"files"', '"overrides": {"a": {"b": "me/b"}}, "files"')
    assert await is_refused("pyproject.toml", '"six"', '"six @ https://example.com/six.whl"')
    assert await is_refused("pyproject.toml", "", '[[tool.uv.index]]\nurl = "https://example.com"\n')
    assert await is_refused("pyproject.toml", "", '[tool.poetry.dependencies]\na = {path = ".."}\n')
    assert await is_refused("requirements.txt", "", "--extra-index-url https://example.com\n")
    assert not await is_refused("requirements.txt", "", "six[x]>=1; os_name in 'posix'\n")
    assert await is_refused("Cargo.toml", 'version = "1"', 'git = "https://example.com"')
    assert not await is_refused("Cargo.toml", "", 'path = "1"\n')
    assert await is_refused("go.mod", "", "replace example.com/x => ../x\n")
    assert await is_refused(".npmrc", "@corp", "# @corp")
    assert not await is_refused(".npmrc", "", "strict-peer-dependencies=false\n")
    assert await is_refused("a/.npmrc", "", "script-shell=./mine\n")
    assert await is_refused(".cargo/config.toml", "", '[source.crates-io]\nreplace-with = "mine"\n')


@pytest.mark.parametrize(
    ("files", "path", "owner"),
    [
        ({"pnpm-lock.yaml": "", "pnpm-workspace.yaml": "packages: [libs/*]"}, "libs/a/package.json", "pnpm"),
        ({"pnpm-lock.yaml": "", "pnpm-workspace.yaml": "packages: [libs/*]"}, "libs/a/b/package.json", None),
        (
            {"yarn.lock": "# yarn lockfile v1", "package.json": '{"workspaces": ["*"]}'},
            "a/package.json",
            "yarn",
        ),
        ({"package-lock.json": "{}", "package.json": "{}"}, "examples/a/package.json", None),
        ({"uv.lock": 'editable = "libs/a"', "poetry.toml": ""}, "libs/a/pyproject.toml", "uv"),
        ({"a.py": ""}, "pyproject.toml", "pip"),
    ],
)
async def test_a_manifest_belongs_to_the_project_whose_workspace_has_it(shop, files, path, owner):
    shop.open(files)
    old = {name: file for name, file in (await shop.repo.files(shop.base)).items() if is_manifest(name)}
    (entry,) = await shop.edit({path: NODE if path.endswith(".json") else PYTHON})
    projects = await find_changed_projects(shop.repo, old, old | {path: entry.new})
    assert [project.manager.name for project in projects] == ([owner] if owner else [])
