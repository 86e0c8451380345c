"""A migration as data: what `migrate`'s options or a recipe file say."""

from dataclasses import dataclass, field
from enum import StrEnum

from bot.core.data.packages import DependencyChange


@dataclass(frozen=True)
class Rule:
    """A rewrite of what an ast-grep pattern, or a regular expression, matches."""

    pattern: str
    """What to match. It may be narrower than the recipe's pattern, or take in code around the site."""
    rewrite: str
    """The new code, with the pattern's metavariables. An empty one removes the statement."""
    lang: str = ""
    """Empty means each of the recipe's languages."""
    where: dict[str, str] = field(default_factory=dict)
    """A regular expression that the whole of a metavariable's text must match, by its name."""
    requires: tuple[str, ...] = ()
    """Import statements that the file must already have, which tell what the pattern's names mean."""
    imports: tuple[str, ...] = ()
    """Import statements that the result needs."""
    regex: bool = False
    """The pattern is a regular expression, and the rewrite names its groups: `$1`, `${name}`."""
    unless: dict[str, str] = field(default_factory=dict)
    """By a glob, a regular expression that turns the rule off if any such file of the repository holds it."""
    shapes: tuple[str, ...] = ()
    """The only shapes of site that it may do. Empty allows any."""


@dataclass(frozen=True)
class Example:
    """Shown to every author, so a recipe has few and they are short."""

    before: str
    """Code with a site."""
    after: str
    """The same code, migrated."""
    path: str = ""
    """The file's name when it is tested; by default, one that fits the recipe."""


class Expect(StrEnum):
    RULE = "rule"
    AUTHOR = "author"
    LEFT = "left"
    NO_SITE = "no-site"


@dataclass(frozen=True)
class Case:
    """What `wf-bot recipes test` tries. No author sees it."""

    before: str
    """A whole file."""
    after: str | None = None
    """What the rules give, or what an author should write."""
    expect: Expect = Expect.RULE
    """Who changes it: a `rule` or an `author`. Or nobody: it is rightly `left`, or there is `no-site`."""
    name: str = ""
    """Shown when it fails."""
    path: str = ""
    """The file's name; by default, one that fits the recipe."""
    beside: dict[str, str] = field(default_factory=dict)
    """The repository's other files, by path, for a rule's `unless`."""


@dataclass(frozen=True)
class Recipe:
    goal: str = ""
    """What the migration is for."""
    name: str = ""
    """Its identity across runs; by default, the file's name."""
    description: str = ""
    """A line for `wf-bot recipes list`."""
    guidance: str = ""
    """For authors and reviewers: how to treat the sites that no rule does."""
    langs: tuple[str, ...] = ()
    """The patterns' languages, each with its family."""
    patterns: tuple[str, ...] = ()
    """ast-grep patterns that find the sites."""
    grep: tuple[str, ...] = ()
    """Regular expressions that find sites in any text file."""
    sites_from: str | None = None
    """A command that prints path:line lines or SARIF."""
    paths: tuple[str, ...] = ()
    """Globs of the only files to look in. Alone, they make each file a site."""
    exclude: tuple[str, ...] = ()
    """Globs of files not to look in."""
    leave: tuple[str, ...] = ()
    """Shapes that the patterns match and that are not sites."""
    rules: tuple[Rule, ...] = ()
    """Rewrites for the sure cases. The first that matches a site has it."""
    fixer: str | None = None
    """A tool's own fixer, with {files}. It edits the files before any rule or author."""
    examples: tuple[Example, ...] = ()
    """A few short changes to show authors."""
    cases: tuple[Case, ...] = ()
    """The recipe's own tests."""
    checks: tuple[str, ...] = ()
    """Commands that must pass. They may hold {files} or {junit}."""
    setup: str | None = None
    """A command that runs once in each checkout, before checks."""
    prepare: str | None = None
    """A command that runs first. What it changes is reviewed, and becomes the first commit."""
    groundwork: str = ""
    """What an author does before the sites are found, such as adding a helper. It joins the first commit."""
    dependencies: tuple[DependencyChange, ...] = ()
    """The packages that the groundwork changes."""
    format: str | None = None
    """A formatter, with {files}, for each change."""
    atomic: bool = False
    """The work passes only as a whole: one pull request or none."""
    groups: tuple[tuple[str, ...], ...] = ()
    """Each holds the paths or globs of files that must change together."""
    allow: tuple[str, ...] = ()
    """Gates that this migration may trip, by name."""
    opened: tuple[str, ...] = ()
    """The CI files, CODEOWNERS and agents' instructions that it may edit, by their names or folders."""
    protected: tuple[str, ...] = ()
    """CI files, CODEOWNERS and agents' instructions that the plan asks the user to open."""

    @property
    def has_search(self) -> bool:
        return bool(self.patterns or self.grep or self.rules or self.paths or self.sites_from or self.fixer)

    @property
    def site_command(self) -> str | None:
        """The command that finds the sites, if one does. A fixer does so where nothing else would."""
        return self.sites_from or (None if self.patterns or self.grep or self.rules else self.fixer)

    @property
    def has_groundwork(self) -> bool:
        return bool(self.groundwork or self.dependencies)
