"""What a migration is asked to do."""

import re
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from bot.core.data.recipes import Recipe
from bot.core.data.sites import Site
from bot.core.ids import digest
from bot.core.text.plain_text import first_sentence
from bot.git.repo import Repo
from bot.migrate.editing.drafting import scan_and_draft
from bot.migrate.editing.fixer import Fixer, FixerSource
from bot.migrate.learn.lessons import Lessons
from bot.sites.listed.commands import TRACE_PIPELINES
from bot.sites.sources import CommandSource, ListSource, PatternSource, SiteSource
from bot.verify.checks.commands import Checks
from bot.verify.reproductions import RegressionTests
from bot.workflow.run import Run

LONGEST_NAME = 40
CODE = re.compile(r"\w[._(]\w|\w\(|`|[a-z][A-Z]")
FILLER = re.compile("an?|and|as|at|by|for|from|in|into|of|on|s|so|that|the|to|which|with")


@dataclass(frozen=True)
class Publishing:
    """The options for opening pull requests."""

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
    plan: bool = False
    """Ask a planner, although the sites are given."""
    guide: str = ""
    """The text of an upgrade guide or changelog."""
    regression_tests: RegressionTests | None = None
    """For those sites, the reproductions that their fixes must pass."""
    limit: int | None = None
    learn: bool = True
    save_recipe: str | None = None
    publishing: Publishing | None = None
    target: str | None = None
    """The branch that pull requests would be opened against, also when this run opens none."""
    dry_run: bool = False
    shard: tuple[int, int] | None = None
    """Share I of N, from 1."""
    out: str | None = None
    """A folder in which to save the result for `publish`. Then `publishing` only reads."""
    lessons: Lessons | None = None
    """What other repositories have taught, if this is one of many."""

    @property
    def needs_search(self) -> bool:
        """Whether only a goal is given, so that a model has to work out where the sites are."""
        located = self.recipe.has_search or self.sites_file or self.sites is not None
        return not (located or self.recipe.has_groundwork)

    @property
    def needs_planner(self) -> bool:
        return self.needs_search or self.plan or bool(self.guide)


def choose_source(
    run: Run, request: MigrateRequest, recipe: Recipe, checks: Checks, base: str, *, has_model: bool = False
) -> SiteSource:
    """Return the requested source of sites. `recipe` includes a search that a model wrote."""
    repo = run.repo
    # `publish` accepts from a shard only the sites that it finds itself, and it has no model.
    patterns = PatternSource(
        repo, recipe, request.since, has_authors=has_model and not (request.out or request.shard)
    )
    if request.sites is not None:
        return ListSource(request.sites, patterns)
    if request.sites_file:
        return ListSource(Path(request.sites_file), patterns)
    if recipe.sites_from:
        return CommandSource(
            repo,
            recipe,
            recipe.sites_from,
            lambda command, commit: checks.capture_output(command, commit, (), prefix=TRACE_PIPELINES),
            request.since,
            before_groundwork=base,
        )
    if recipe.site_command:
        return FixerSource(Fixer(repo, run.journal, checks, recipe.site_command), recipe, request.since)
    if _rewrites_every_file(run, request, recipe):
        patterns = replace(patterns, scanner=partial(scan_and_draft, run, recipe))
    return patterns if recipe.has_search else ListSource((), patterns)


def _rewrites_every_file(run: Run, request: MigrateRequest, recipe: Recipe) -> bool:
    """Tell whether the recipe's rules are yet to be applied to every file that the search finds."""
    takes_a_share = request.dry_run or request.limit or request.shard or request.publishing
    edits_first = recipe.fixer or recipe.has_groundwork
    return bool(recipe.rules) and not (takes_a_share or edits_first) and run.journal.record.attempt == 1


async def identify_request(repo: Repo, request: MigrateRequest) -> str:
    """Return an id that is the same for requests that ask for the same edits on the same branch.

    Checks, models and budgets are no part of it, and neither are new commits on the base branch.
    """
    recipe = request.recipe
    search = recipe.langs, recipe.patterns, recipe.grep, recipe.sites_from, request.sites_file
    scope = sorted(recipe.paths), sorted(recipe.exclude), request.since, request.limit
    edits = recipe.goal, recipe.rules, recipe.prepare, *filter(None, [recipe.fixer])
    return digest(await repo.full_name(request.base), search, scope, edits)


def slug(words: str) -> str:
    """Turn a goal into a short name for branches. Different goals get different names."""
    plain = "-".join(_parts(words))
    if 0 < len(plain) <= LONGEST_NAME and re.fullmatch(r"[\w .,/-]+", words, re.ASCII):
        return plain
    # The verb and the code that a goal names say more than its first few words.
    verb, *rest = re.sub(r"\$+[A-Z_]\w*", "", first_sentence(words, 200)).split() or [""]
    code = _parts(" ".join(filter(CODE.search, rest)))
    named = _parts(verb) + (code if len(code) > 1 else _parts(" ".join(rest)))
    parts = dict.fromkeys(part for part in named if not FILLER.fullmatch(part))
    short = f"{'-'.join(parts)}-"[: LONGEST_NAME - 4].rpartition("-")[0]
    return f"{short or 'migration'}-{digest(words, length=4)}"


def _parts(words: str) -> list[str]:
    return re.findall("[a-z0-9]+", words.lower())
