import asyncio

import pytest

from bot.core.data.changes import Change, Entry, File, LeftSite
from bot.core.data.recipes import Recipe
from bot.git.locate import locate
from bot.git.repo import Repo
from bot.sites.matcher import Matcher
from bot.verify.gates import Gates
from tests.projects import Project


@pytest.fixture(scope="package")
def judge(tmp_path_factory):
    """Gives a change's failures. A file is text, bytes, (mode, text), or None where it does not exist."""
    repo = Repo(locate(Project.create(tmp_path_factory.mktemp("gates") / "project").root))

    async def stored(content):
        if content is None:
            return None
        mode, data = content if isinstance(content, tuple) else ("100644", content)
        return File(mode, await repo.write(data.encode() if isinstance(data, str) else data))

    async def failures(files, *, scope=(), sites=None, left=(), exceptions=(), **fields):
        recipe = Recipe(**fields)
        rescan = Matcher(recipe).sites if recipe.patterns or recipe.grep else None
        if sites is None and rescan:
            sites = [site for path, (old, _) in files.items() if old for site in rescan(path, old.encode())]
        entries = [Entry(path, await stored(a), await stored(b)) for path, (a, b) in files.items() if a != b]
        reasons = left if isinstance(left, dict) else dict.fromkeys(left, "it is right as it is")
        lefts = tuple(LeftSite(site, reason) for site, reason in reasons.items())
        change = Change("", tuple(entries), tuple(scope), tuple(sites or ()), lefts, exceptions=exceptions)
        return await Gates(repo, recipe, rescan).find_failures(change)

    with asyncio.Runner() as runner:
        yield lambda files, **options: runner.run(failures(files, **options))
    repo.close()


@pytest.fixture
def tripped(judge):
    return lambda files, **options: {failure.gate for failure in judge(files, **options)}
