"""The user's tools and their settings work in the sandbox as they do outside it."""

import os

from tests.verify.workshop import on

MAVEN = """<settings xmlns="http://maven.apache.org/SETTINGS/1.0.0">
  <servers><server><id>corp</id><password>
    hunter2
  </password></server></servers>
  <!-- was hunter1 -->
  <mirrors><mirror><url>https://ci:hunter3@maven.example.com/all</url></mirror></mirrors>
</settings>
"""


@on("sandbox", "nono")
async def test_a_program_that_is_linked_onto_the_path_finds_its_own_files(shop, home, monkeypatch):
    (home / "bin").mkdir()
    for name, installation in ("yarn", "tools/node_modules/yarn"), ("gofmt", "sdk/go"):
        for folder in "bin", "lib":
            (home / installation / folder).mkdir(parents=True)
        (home / installation / "lib/version").write_text(f"{name} 1\n")
        program = home / installation / "bin" / name
        program.write_text(f"#!/bin/sh\ncat {home / installation}/lib/version\n")
        program.chmod(0o755)
        (home / "bin" / name).symlink_to(f"../{installation}/bin/{name}")
    (home / "sdk/notes").write_text("private\n")
    monkeypatch.setenv("PATH", f"{home}/bin:{os.environ['PATH']}")
    shop.open({"a.txt": "one\n"})

    for agent in False, True:
        done = await shop.run("yarn; gofmt; cd; cat sdk/notes 2>/dev/null", agent=agent)
        assert done.output == "yarn 1\ngofmt 1\n"


@on("sandbox", "nono")
async def test_mavens_settings_lose_only_their_secrets(shop, home):
    (home / ".m2").mkdir()
    (home / ".m2/settings.xml").write_text(MAVEN)
    shop.open({"a.txt": "one\n"})

    done = await shop.run("cat ~/.m2/settings.xml", agent=False)

    assert "<mirror><url>https://maven.example.com/all</url></mirror>" in done.output
    assert "<id>corp</id>" in done.output
    assert "hunter" not in done.output


@on("sandbox", "nono")
async def test_a_prepare_command_may_use_git_to_change_files(shop, project):
    other = project.commit({"a.txt": "two\n", "b.txt": "b\n"})
    project.git("update-ref", "refs/remotes/origin/bump", other)
    shop.open({"a.txt": "one\n"})
    command = "git checkout origin/bump -- a.txt && git mv b.txt c.txt && echo new > d.txt && git add d.txt"

    entries = await (await shop.checks()).prepare(command, shop.base)

    assert [entry.path for entry in entries] == ["a.txt", "b.txt", "c.txt", "d.txt"]
    assert not project.git("status", "--porcelain")
