"""What a sweep is asked to do."""

import re
from dataclasses import dataclass

from bot.core.ids import digest
from bot.core.recipes import Recipe
from bot.core.sites import Site
from bot.git.repo import Repo
from bot.report.markdown.escaping import headline

LONGEST_NAME = 40
CODE = re.compile(r"\w[._(]\w|\w\(|`|[a-z][A-Z]")
FILLER = re.compile("an?|and|as|at|by|for|from|in|into|of|on|s|so|that|the|to|which|with")


@dataclass(frozen=True)
class Publishing:
    target: str | None = None
    draft: bool = False
    reopen: bool = False
    """Do again what people closed or reverted."""


@dataclass(frozen=True)
class MigrateRequest:
    recipe: Recipe
    base: str = "HEAD"
    since: str | None = None
    sites_file: str | None = None
    sites: tuple[Site, ...] | None = None
    """Sites that the caller has found, such as a review's findings."""
    limit: int | None = None
    learn: bool = True
    save_recipe: str | None = None
    publishing: Publishing | None = None
    dry_run: bool = False
    shard: tuple[int, int] | None = None
    """Share I of N, from 1."""
    out: str | None = None
    """A folder in which to save the result for `publish`. Then `publishing` only reads."""


async def identify_request(repo: Repo, request: MigrateRequest) -> str:
    """Return an id that is the same for requests that ask for the same edits on the same branch.

    Checks, models and budgets are no part of it, and neither are new commits on the base branch.
    """
    recipe = request.recipe
    search = recipe.langs, recipe.patterns, recipe.grep, recipe.sites_from, request.sites_file
    scope = sorted(recipe.paths), sorted(recipe.exclude), request.since, request.limit
    edits = recipe.goal, recipe.rules, recipe.prepare
    return digest(await repo.name_of(request.base), search, scope, edits)


def slug(words: str) -> str:
    """A name for branches. Different words keep different names, however they are shortened."""
    plain = "-".join(_parts(words))
    if 0 < len(plain) <= LONGEST_NAME and re.fullmatch(r"[\w .,/-]+", words, re.ASCII):
        return plain
    # The verb and the code that a goal names say more than its first few words.
    verb, *rest = re.sub(r"\$+[A-Z_]\w*", "", headline(words, 200)).split() or [""]
    code = _parts(" ".join(filter(CODE.search, rest)))
    named = _parts(verb) + (code if len(code) > 1 else _parts(" ".join(rest)))
    parts = dict.fromkeys(part for part in named if not FILLER.fullmatch(part))
    short = f"{'-'.join(parts)}-"[: LONGEST_NAME - 4].rpartition("-")[0]
    return f"{short or 'migration'}-{digest(words, length=4)}"


def _parts(words: str) -> list[str]:
    return re.findall("[a-z0-9]+", words.lower())
