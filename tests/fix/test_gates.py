import json

import pytest

from bot.core.data.changes import Change
from bot.fix.gates import FixGates
from bot.fix.upgrades import find_upgrades
from bot.git.content.diffs import entries_between
from bot.git.locate import locate
from bot.git.repo import Repo


def node(version, **more):
    return json.dumps({"dependencies": {"lib": version} if version else {}, **more})


def pom(version):
    dependency = "<artifactId>lib</artifactId>\n<version>${v}</version>"
    return f"<project><v>{version}</v><dependency>{dependency}</dependency></project>"


@pytest.fixture
def judge(project):
    """Commits three versions of a file. Returns the second's upgrades, and the gates' words on the third."""
    repo = Repo(locate(project.root))

    async def run(path, *texts):
        green, red, fixed = (project.commit({path: text, "step": str(n)}) for n, text in enumerate(texts))
        upgrades = await find_upgrades(repo, green, red)
        gates = FixGates(repo, upgrades, await entries_between(repo, green, red), ())
        failures = await gates.find_failures(Change(red, await entries_between(repo, red, fixed)))
        return list(map(str, upgrades)), " ".join(map(str, failures))

    yield run
    repo.close()


@pytest.mark.parametrize(
    ("path", "texts", "said"),
    [
        ("package.json", (node("^3.1"), node("^4.0"), node("^3.9")), "holds lib back at ^3.9"),
        ("package.json", (node("^3.1"), node("^4.0"), node("^4.0", overrides={"lib": "3"})), "back at 3"),
        ("package.json", (node("^3.1"), node("^4.0"), node("")), "removes lib"),
        ("package.json", (node("^3.1"), node("^4.0"), node("^4.2")), ""),
        ("requirements.txt", ("lib==1", "lib", "lib==1.9"), "holds lib back"),
        ("requirements.txt", ("lib==1", "lib==2", "lib==2\nindirect<3"), "holds indirect back"),
        ("requirements.txt", ("lib==1", "lib==2", "lib==2\nextra>=1.0,<2"), ""),
        ("requirements.txt", ("lib>=1,<2", "lib>=1,<3", "lib==1.9"), "holds lib back"),
        ("requirements.txt", ("lib>=1,<2", "lib>=1,<3", "lib>=1.5,<2.0"), "holds lib back"),
        ("requirements.txt", ("lib>=1,<2", "lib>=1,<3", "lib~=2.1"), ""),
        ("package.json", (node("^1"), node("^1 || ^2"), node("^1.5")), "holds lib back"),
        ("setup.py", ("r = ['lib<2']", "r = ['lib<3']", "r = ['lib==1.*']"), "holds lib back"),
        ("Gemfile", ("gem 'a', '~> 1.0'", "gem 'a', '~> 2.0'", "gem 'a', '1.9'"), "holds a back"),
        ("a.py", ("", "f()\n", "try:\n    f()\nexcept Exception as e:\n    return None\n"), "ignores it"),
        ("a.js", ("", "f()\n", "f().catch(e => {})\n"), "ignores it"),
        ("pom.xml", (pom("1.0"), pom("2.0"), pom("1.5")), "holds lib back at 1.5"),
        (".python-version", ("3.8", "3.12", "3.8"), "brings back `3.8`"),
        ("a.py", ("", "f()\n", "try:\n    f()\nexcept Exception:\n    pass\n"), "ignores it"),
        ("a.py", ("", "f()\n", "try:\n    f()\nexcept KeyError:\n    g()\n"), ""),
        ("a.js", ("", "f()\n", "try { f() } catch (e) { /* fine */ }\n"), "ignores it"),
    ],
)
async def test_only_a_change_that_passes_for_the_wrong_reason_is_refused(judge, path, texts, said):
    _, failures = await judge(path, *texts)
    assert said in failures if said else not failures


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("Cargo.lock", '[[package]]\nname = "lib"\nversion = "V"\n'),
        ("package-lock.json", '{"packages": {\n"node_modules/a/node_modules/lib": {\n"version": "V"}}}'),
        ("yarn.lock", 'lib@^1, lib@*:\n  version "V"\n'),
        ("pnpm-lock.yaml", "packages:\n  lib@V:\n    resolution: {}\n"),
        ("build.gradle", "implementation 'org.example:lib:V'"),
    ],
)
async def test_an_upgrade_is_found_in_a_lock_file_or_a_build_script(judge, path, text):
    upgrades, _ = await judge(path, *(text.replace("V", version) for version in ("1.0.0", "1.1.0", "1.1.0")))
    assert upgrades == ["lib from 1.0.0 to 1.1.0"]
