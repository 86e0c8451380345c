"""Tries wf-bot against a real GitHub repository, which must be a scratch one.

    GITHUB_TOKEN=... python -m scripts.smoke_github OWNER/NAME

It pushes branches, opens pull requests and an issue, and posts a review, all off the default branch. At
the end it closes what it opened and deletes its branches. The model is scripted, so no key is needed.
"""

import argparse
import asyncio
import json
import os
import secrets
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from bot.core.data.changes import Entry, File
from bot.core.errors import RunError
from bot.core.settings.loading import load_config
from bot.git.content.commits import commit
from bot.git.locate import locate
from bot.git.refs import HEADS
from bot.git.repo import Repo
from bot.github.connection import connect
from bot.github.issues import Issue, edit_issue
from bot.github.pulls import edit_pull, fetch_pulls_by_prefix, get_pull, open_pull
from tests.fakes.model import ModelServer
from tests.panel import Panel, module

NOTE = "A person wrote this line."
RULE = ("--pattern", "old($A)", "--rewrite", "new($A)", "--lang", "python", "--max-files", "1")


def expect(what, found, wanted):
    if found != wanted:
        raise RunError(f"{what}: expected {wanted!r}, found {found!r}")
    print(f"ok: {what}", flush=True)


class SmokeTest:
    def __init__(self, connection, model):
        self.connection, self.github, self.model = connection, connection.github, model
        self.name = f"smoke-{secrets.token_hex(4)}"
        self.target = f"{self.name}/target"
        self.issue = None

    async def push(self, branch, parent, files):
        """Commit the files on top of `parent`, and move a remote branch there."""
        repo, remote, ref = self.connection.repo, self.connection.remote, HEADS + branch
        entries = [
            Entry(f"{self.name}/{path}", None, File("100644", await repo.write(text.encode())))
            for path, text in files.items()
        ]
        tip = await commit(repo, parent, entries, "Add files for a smoke test", publish=True)
        await remote.push(tip, {ref: (await remote.refs(ref)).get(ref)})
        return tip

    def run_command(self, *args):
        command = [Path(sys.executable).with_name("wf-bot"), *map(str, args), *self.model.flags, "--json"]
        done = subprocess.run(command, cwd=self.connection.repo.root, stdout=subprocess.PIPE, text=True)
        result = json.loads(done.stdout)
        if done.returncode:
            raise RunError(f"wf-bot {args[0]} exited {done.returncode}: {result['error']}")
        return result

    async def migrate(self, base):
        """Run the migration, and return each batch's outcome in the order of their branches."""
        await self.connection.repo.git("reset", "--quiet", "--hard", base)
        where = ("--path", self.name, "--target", self.target)
        result = self.run_command("migrate", self.name, *RULE, *where, "--pr", "--yes")
        self.issue = self.issue or (result["issue"] and int(result["issue"].rpartition("/")[2]))
        parts = sorted((*result["batches"], *result["earlier"]), key=lambda part: part["branch"])
        return [part["outcome"] for part in parts]

    async def run(self):
        github, remote, default = self.github, self.connection.remote, HEADS + self.connection.default_branch
        if not (start := (await remote.refs(default)).get(default)):
            raise RunError(f"{github.repository} is empty. Give it a first commit.")
        await remote.fetch(start)
        base = await self.push(self.target, start, {"a/x.py": "old(1)\n", "b/x.py": "old(2)\n"})
        expect("two pull requests are opened", await self.migrate(base), ["opened", "opened"])
        expect("a second run changes nothing", await self.migrate(base), ["current", "current"])

        second, first = await fetch_pulls_by_prefix(github, f"wf-bot/{self.name}")
        issue = await github.get(f"issues/{self.issue}", Issue)
        await edit_pull(github, first.number, body=f"{NOTE}\r\n\r\n{first.body}")
        await edit_issue(github, issue.number, body=f"{NOTE}\r\n\r\n{issue.body}")
        await edit_pull(github, second.number, state="closed")
        base = await self.push(self.target, base, {"a/x.py": "x = old(1)\n"})
        expect("a conflict is redone and a refusal stands", await self.migrate(base), ["updated", "closed"])
        posts = await get_pull(github, first.number), await github.get(f"issues/{issue.number}", Issue)
        expect("people's notes are kept", [post.body.count(NOTE) for post in posts], [1, 1])

        branch = f"{self.name}/bug"
        await self.push(branch, base, {"bug.py": module("f", bugs="f")})
        pull = await open_pull(github, branch, self.target, "Smoke test of a review", "", draft=False)
        for what in "a finding is posted on its line", "a second review does not repeat it":
            self.run_command("review", "--pr", pull.number, "--post")
            comments = await github.all(f"pulls/{pull.number}/comments", list[dict])
            expect(what, [comment["line"] for comment in comments], [2])

    async def clean_up(self):
        """Close the issue and delete the branches, which closes their pull requests."""
        if self.issue:
            await edit_issue(self.github, self.issue, state="closed")
        if refs := await self.connection.remote.refs(f"refs/*/{self.name}/*"):
            await self.connection.remote.push(None, refs)


async def try_repository(folder):
    subprocess.run(["git", "init", "--quiet", folder], check=True)
    with closing(Repo(locate(folder))) as repo, ModelServer(Panel()) as model:
        connection = await connect(repo, load_config(folder, {}))
        with closing(connection):
            test = SmokeTest(connection, model)
            try:
                await test.run()
            finally:
                await test.clean_up()


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("repository", metavar="OWNER/NAME")
    os.environ["GITHUB_REPOSITORY"] = parser.parse_args().repository
    with tempfile.TemporaryDirectory() as folder:
        try:
            asyncio.run(try_repository(Path(folder)))
        except RunError as error:
            sys.exit(f"failed: {error}")


if __name__ == "__main__":
    main()
