"""Runs a recipe's cases through the scout, the rules and the gates of a migration."""

from dataclasses import dataclass, replace
from difflib import unified_diff

from bot.core.data.changes import Change, Entry, File
from bot.core.data.recipes import Case, Example, Expect, Recipe
from bot.core.data.sites import Site
from bot.core.errors import Refused
from bot.git.content.objects import REGULAR
from bot.git.repo import Repo
from bot.rewrite.packages import collect_package_names
from bot.rewrite.rules import Rewriter, RewriteResult
from bot.rewrite.unless import UnlessChecker
from bot.sites.matcher import Matcher
from bot.syntax.languages import GRAMMARS, parse_language
from bot.verify.gates import Gates


@dataclass(frozen=True)
class CaseResult:
    name: str
    passed: bool
    problem: str = ""
    diff: str = ""


class CaseFailed(Exception):
    def __init__(self, problem: str, diff: str = "") -> None:
        super().__init__(problem)
        self.diff = diff


async def run_cases(repo: Repo, recipe: Recipe) -> list[CaseResult]:
    """Test a recipe against its examples and cases. `repo` only stores the blobs that gates read."""
    if not (recipe.examples or recipe.cases):
        return []
    if recipe.sites_from and not (recipe.patterns or recipe.grep):
        raise Refused(f"{recipe.name} finds its sites with a command, and testing runs none.")
    trial = CaseRunner(repo, recipe)
    named: list[tuple[str, Case | Example]] = [
        *((f"example {number}", each) for number, each in enumerate(recipe.examples, 1)),
        *((each.name or f"case {number}", each) for number, each in enumerate(recipe.cases, 1)),
    ]
    results = []
    for name, each in named:
        try:
            await trial.test(each if isinstance(each, Case) else trial.convert_example(each))
            results.append(CaseResult(name, True))
        except CaseFailed as failure:
            results.append(CaseResult(name, False, str(failure), failure.diff))
    return results


class CaseRunner:
    """Tests one recipe's cases, without a model."""

    def __init__(self, repo: Repo, recipe: Recipe) -> None:
        self._repo, self._recipe = repo, recipe
        self._matcher = Matcher(recipe)
        self._gates = Gates(repo, recipe, None if self._matcher.whole_files else self._matcher.exact_sites)

    def convert_example(self, example: Example) -> Case:
        """Turn an example into a case: for the rules if they do all of it, and otherwise for an author."""
        case = Case(example.before, example.after, path=example.path)
        result = self._apply_rules(case)[1]
        return replace(case, before=result.data.decode(), expect=Expect.AUTHOR) if result.doubts else case

    async def test(self, case: Case) -> None:
        """Raise CaseFailed unless the recipe does with the case what it expects."""
        sites, result = self._apply_rules(case)
        text = result.data.decode()
        if case.expect is Expect.NO_SITE:
            if sites:
                raise CaseFailed(f"expected no site, and line {sites[0].line} has one: {sites[0].text}")
        elif not sites:
            raise CaseFailed(f"no site was found in it, as {self._choose_path(case)}")
        elif case.expect is Expect.RULE:
            if doubts := [f"line {s.line}: {result.doubts[s.id]}" for s in sites if s.id in result.doubts]:
                raise CaseFailed(f"a site goes to an author: {doubts[0]}", _format_diff(case.after, text))
            if text.rstrip("\n") != (case.after or "").rstrip("\n"):
                raise CaseFailed("the rules give something else", _format_diff(case.after, text))
            await self._check_gates(case, sites, text)
        elif result.done:
            raise CaseFailed("expected no rule to touch it", _format_diff(case.before, text))
        elif case.expect is Expect.AUTHOR:
            ending = case.before[len(case.before.rstrip("\n")) :]
            await self._check_gates(case, sites, (case.after or "").rstrip("\n") + ending)

    def _apply_rules(self, case: Case) -> tuple[list[Site], RewriteResult]:
        path, data = self._choose_path(case), case.before.encode()
        scan = self._matcher.scan(path, data)
        if scan.warning:
            raise CaseFailed(f"`before` {scan.warning}")
        sites = scan.sites if self._matcher.covers(path) and self._matcher.reads(path) else []
        vetoes = UnlessChecker(self._recipe.rules)
        files = {name: text.encode() for name, text in (case.beside | {path: case.before}).items()}
        for name, content in files.items():
            vetoes.read(name, content)
        rewriter = Rewriter(vetoes.list_applicable_rules(), self._recipe.langs)
        rewriter.package_names = collect_package_names(files.items(), rewriter.go_names)
        return sites, rewriter.apply(path, data, sites)

    async def _check_gates(self, case: Case, sites: list[Site], after: str) -> None:
        path = self._choose_path(case)
        old, new = [File(REGULAR, await self._repo.write(text.encode())) for text in (case.before, after)]
        change = Change("", (Entry(path, old, new),) if old != new else (), (path,), tuple(sites))
        if failures := await self._gates.find_failures(change):
            raise CaseFailed("`after` fails a gate: " + "; ".join(map(str, failures)))

    def _choose_path(self, case: Case) -> str:
        """Return the case's path, or make up one that fits the recipe's first language and `paths`."""
        if case.path:
            return case.path
        langs = [*self._recipe.langs, *(rule.lang for rule in self._recipe.rules if rule.lang)]
        plain = f"case.{GRAMMARS[parse_language(langs[0])].extensions[0] if langs else 'txt'}"
        globs = (glob.replace("**", "case").replace("*", "case") for glob in self._recipe.paths)
        names = [plain, *(name for glob in globs for name in (glob, f"{glob.rstrip('/')}/{plain}"))]
        return next(
            (name for name in names if self._matcher.covers(name) and self._matcher.reads(name)), plain
        )


def _format_diff(expected: str | None, got: str) -> str:
    return "\n".join(
        unified_diff((expected or "").splitlines(), got.splitlines(), "expected", "got", lineterm="")
    )
