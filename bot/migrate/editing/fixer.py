"""`--fixer`: a tool's own command for fixing code, which edits a migration's files before anyone else."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, replace

from bot.core.data.changes import Entry
from bot.core.data.recipes import Recipe
from bot.core.data.sites import Site
from bot.core.errors import Refused, RunError
from bot.core.ids import digest
from bot.git.content.commits import commit
from bot.git.refs import keep_blobs
from bot.git.repo import Repo
from bot.journal.checkpoints import Checkpoint
from bot.journal.journal import Journal
from bot.sites.listed.lists import find_errors_in_output
from bot.sites.search import FoundSites, find_sites
from bot.syntax.skips import list_skipped
from bot.verify.checks.commands import Checks
from bot.verify.checks.templates import FILES
from bot.verify.gates.edits import FileEdit
from bot.verify.gates.sites import pair_sites

NOT_ITS_FILE = "the fixer edits it, but it is not among the migration's files"
ADDED_OR_REMOVED = "the fixer adds or removes it, which only --prepare may do"


@dataclass(frozen=True)
class FixerResult:
    """What one run of the fixer did."""

    edits: tuple[Entry, ...]
    added_or_removed: tuple[str, ...]
    reported: tuple[Site, ...]
    """The errors that it printed, at their lines in the files as it left them."""


_FIXED = Checkpoint("fixer {}", FixerResult)


@dataclass(frozen=True)
class Fixer:
    """Runs a recipe's fixer, once for each commit and list of files."""

    repo: Repo
    journal: Journal
    checks: Checks
    command: str

    async def fix(self, base: str, paths: Iterable[str]) -> FixerResult:
        """Return what the fixer does to these files of a commit. Raises Refused if it fails."""
        paths = sorted(set(paths))
        checkpoint = _FIXED.of(digest(self.command, base, paths))
        if known := self.journal.checkpoints.get(checkpoint):
            return known
        done, entries = await self.checks.run_fixer(self.command, base, paths)
        edits = tuple(entry for entry in entries if entry.old and entry.new)
        fixed = await commit(self.repo, base, edits, "Fixed")
        reported = await find_errors_in_output(self.repo, fixed, done.output)
        # Fixers exit with 1 to say that they changed a file, or that errors remain.
        has_fixed = not {entry.path for entry in edits}.isdisjoint(paths)
        if done.code != 0 and not (done.code == 1 and (has_fixed or reported)):
            raise self.checks.build_refusal("fixer", self.command, done)
        others = tuple(entry.path for entry in entries if not (entry.old and entry.new))
        result = FixerResult(edits, others, reported)
        if self.journal.stored:
            await keep_blobs(self.repo, self.journal.record.id, edits)
        self.journal.checkpoints.put(checkpoint, result)
        return result


class FixerSource:
    """The sites of a fixer that has no search: each file that it edits, and each error that it leaves."""

    def __init__(self, fixer: Fixer, recipe: Recipe, since: str | None) -> None:
        self._fixer, self._recipe, self._since = fixer, recipe, since
        self._given: dict[str, list[str]] = {}

    async def fix(self, commit: str) -> FixerResult:
        """Return what the fixer does to a commit that `find` has searched."""
        paths = self._given[commit]
        return await self._fixer.fix(commit, paths) if paths else FixerResult((), (), ())

    async def find(self, commit: str) -> FoundSites:
        repo, recipe = self._fixer.repo, self._recipe
        if FILES in self._fixer.command and not (recipe.paths or recipe.langs):
            raise Refused(f"Say which files the fixer gets as {FILES}: give --lang, --path or a search.")
        every_file = Recipe(langs=recipe.langs, paths=recipe.paths or ("**",), exclude=recipe.exclude)
        files = await find_sites(repo, commit, every_file, self._since)
        self._given[commit] = [site.path for site in files.sites]
        result = await self.fix(commit)
        edited = {entry.path for entry in result.edits}
        sites = [*(site for site in files.sites if site.path in edited), *self._list_errors(commit, result)]
        takes_files = FILES in self._fixer.command
        reasons = {each.path: each.reason for each in files.skipped if takes_files or each.path in edited}
        reasons |= dict.fromkeys(edited - {*self._given[commit], *reasons}, NOT_ITS_FILE)
        reasons |= dict.fromkeys(result.added_or_removed, ADDED_OR_REMOVED)
        return FoundSites(tuple(sorted(sites, key=lambda site: site.path)), list_skipped(reasons))

    async def find_again(self, commit: str, changed: Sequence[str]) -> Sequence[Site]:
        if commit not in self._given:
            files, given = await self._fixer.repo.files(commit), next(reversed(self._given.values()))
            self._given[commit] = [path for path in given if path in files]
        try:
            return self._list_errors(commit, await self.fix(commit))
        except Refused as error:
            raise RunError(f"The changes cannot be verified, so none is published: {error}") from error

    def _list_errors(self, commit: str, result: FixerResult) -> list[Site]:
        given = set(self._given[commit])
        # The whole file's site has the id of the first line.
        return [
            replace(site, id=f"{site.id}:1") if site.line == 1 else site
            for site in result.reported
            if site.path in given
        ]


def find_unfixed(
    edit: FileEdit, sites: Sequence[Site], found_again: Sequence[Site], *, search_is_whole: bool
) -> dict[str, Site]:
    """Map the id of each site that the fixer left to that site as it is in the fixed file.

    `found_again` is what the search finds there. Unless `search_is_whole`, it may have missed a site, and
    one whose lines are as they were is left too.
    """
    keys: tuple[Callable[[Site, list[int]], Hashable], ...] = (
        lambda site, anchors: (anchors[site.line], site.text),
        lambda site, _: site.text,
        lambda site, anchors: anchors[site.line],
        lambda site, _: site.note or object(),
    )
    sites = [site for site in sites if site.text]
    unfixed: dict[str, Site] = {}
    for key in keys:
        paired = {site.id for site in unfixed.values()}
        unpaired = [site for site in found_again if site.id not in paired]
        pairs, sites, _ = pair_sites(sites, unpaired, key, *edit.anchors)
        unfixed |= {old.id: new for old, new in pairs}
    for site in () if search_is_whole else sites:
        if not edit.changes_lines(site.line, site.end_line):
            line = edit.kept[site.line]
            moved = site.id.replace(f"{site.path}:{site.line}", f"{site.path}:{line}", 1)
            unfixed[site.id] = replace(site, id=moved, line=line, end_line=line + site.end_line - site.line)
    return unfixed
