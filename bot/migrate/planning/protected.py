"""Work in files that only the user can open to authors: CI, CODEOWNERS and instructions for agents."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

from bot.core.data.recipes import Recipe
from bot.journal.checkpoints import Checkpoint
from bot.migrate.prepare import Start
from bot.sites.matcher import make_whole_file_site
from bot.sites.search import FoundSites
from bot.syntax.source import Source
from bot.verify.gates.protected import find_closed_gate, find_linked_instructions
from bot.workflow.run import Run

_APPROVED = Checkpoint("opened files", list[str])
"""The protected files that the user opened by approving this run's plan."""


@dataclass(frozen=True)
class ProtectedFiles:
    """The protected files that a plan needs and that no option opens, each with the name of its gate."""

    asked: Mapping[str, str] = field(default_factory=dict)
    """Those that the user opens by approving the plan."""
    closed: Mapping[str, str] = field(default_factory=dict)
    """Those that stay as they are, because nobody is there to approve."""


async def find_protected_files(
    run: Run, recipe: Recipe, commit: str, paths: Iterable[str], *, may_ask: bool
) -> ProtectedFiles:
    """Sort out the protected files among `paths`. Neither `--yes` nor an unattended run approves any."""
    linked = await find_linked_instructions(run.repo, commit)
    gates = {path: gate for path in paths if (gate := find_closed_gate(path, recipe, linked))}
    if may_ask and run.session.ask and not run.session.approved:
        return ProtectedFiles(asked=gates)
    approved = run.journal.checkpoints.get(_APPROVED) or ()
    return ProtectedFiles(
        {path: gate for path, gate in gates.items() if path in approved},
        {path: gate for path, gate in gates.items() if path not in approved},
    )


async def add_closed_files(run: Run, found: FoundSites, files: ProtectedFiles, start: Start) -> FoundSites:
    """Add a site for each closed file that has none, so that the ledger says that it was left."""
    tree = await run.repo.files(start.commit)
    covered = {*(site.path for site in found.sites), *(start.prepared.files if start.prepared else ())}
    paths = [path for path in files.closed if path in tree and path not in covered]
    sites = [make_whole_file_site(path, Source(await run.repo.read(tree[path].blob))) for path in paths]
    return found._replace(sites=(*found.sites, *sites))


def open_files(recipe: Recipe, files: ProtectedFiles) -> Recipe:
    """Return the recipe that lets authors edit what the user is asked for, or has named in the goal."""
    # The gates take the goal's word only for a site's file, and the groundwork has no sites.
    named = [
        path
        for path in recipe.protected
        if find_closed_gate(path, replace(recipe, goal="")) and not find_closed_gate(path, recipe)
    ]
    return replace(
        recipe,
        opened=(*recipe.opened, *map(_convert_to_glob, [*named, *files.asked])),
        protected=tuple(dict.fromkeys([*recipe.protected, *files.asked, *files.closed])),
    )


def close_files(recipe: Recipe) -> Recipe:
    """Undo `open_files`, so that a saved recipe asks again."""
    approved = set(map(_convert_to_glob, recipe.protected))
    return replace(recipe, opened=tuple(glob for glob in recipe.opened if glob not in approved))


def remember_approval(run: Run, files: ProtectedFiles) -> None:
    """Keep the user's approval for a resume of this run. Another run has to ask again."""
    run.journal.checkpoints.put(_APPROVED, list(files.asked))


def _convert_to_glob(path: str) -> str:
    """Return a glob that matches only this path, whatever characters a model put in it."""
    return "/" + re.sub(r"[\\*?\[\]]", r"\\\g<0>", path)
