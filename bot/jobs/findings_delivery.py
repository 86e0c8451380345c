"""What a review and an audit do with their findings: post them, have them fixed, and judge the run."""

from collections import defaultdict
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from bot.core.data.findings import Assessment, Finding, Severity
from bot.core.data.sites import Site
from bot.core.errors import RunError, Stopped
from bot.core.text.wording import counted, join_first
from bot.github.client import RequestRejected
from bot.jobs.conclusion import Conclusion
from bot.jobs.migrate import migrate
from bot.migrate.request import MigrateRequest, Publishing
from bot.report.markdown.findings import format_summary
from bot.report.sarif import format_sarif
from bot.report.terminal.findings import assessment_to_json, describe_assessment, format_location
from bot.verify.reproductions import RegressionTests
from bot.workflow.run import Run, recipe_from_settings

SUMMARY_LIMIT = 60_000
OFFER_TO_FIX = "To get verified fixes on a new branch, run the same command with --fix."


@dataclass(frozen=True)
class DeliveryOptions:
    """What the user asked to be done with the findings."""

    post: bool = False
    fix: bool = False
    fail_on: Severity | None = None
    sarif: Path | None = None
    prove: bool = False


@dataclass
class FindingsDelivery:
    """Posts a review's or an audit's findings, has them fixed, and builds the job's result."""

    run: Run
    outputs: DeliveryOptions
    whole: Assessment
    shown: Assessment
    """The assessment without the security findings that must not be public."""
    _posted: bool | None = None
    """None if posting was not tried."""
    _url: str | None = None
    _fixing: Conclusion = field(default_factory=Conclusion)
    _post_error: RunError | None = None

    async def post(self, write: Callable[[], Awaitable[str]], permission: str) -> None:
        """Post the findings with `write`. An error is kept for later, so that they are still shown."""
        self._posted = False
        try:
            self._url = await write()
            self._posted = True
        except RequestRejected as error:
            if error.code not in (403, 404):
                self._post_error = error
                return
            self.shown.notes.append(
                f"Could not post: {error.reason}. The token needs `{permission}: write`, "
                "which a workflow does not get for a pull request from a fork."
            )
        except RunError as error:
            self._post_error = error

    async def fix(self, name: str, goal: str, publishing: Publishing | None) -> None:
        """Pay models to fix the open findings, by running a migration with a site for each."""
        if not self.shown.standing or self.run.stopped:
            return
        recipe = replace(
            recipe_from_settings(self.run.config, name, goal), guidance=self.run.library.prompt("fix")
        )
        sites = _convert_to_sites(self.shown.standing)
        request = MigrateRequest(
            replace(recipe, groups=_group_files(self.shown.standing)),
            self.shown.commit,
            sites=sites,
            regression_tests=self._collect_regression_tests(),
            learn=False,
            publishing=publishing,
        )
        try:
            self._fixing = await migrate(self.run, request)
        except RunError as error:
            ending = error if isinstance(error, Stopped) else RunError(f"Nothing was fixed: {error}")
            self._fixing = Conclusion(error=ending)

    def _collect_regression_tests(self) -> RegressionTests | None:
        """Return the proofs that fixes must pass. Without `--prove`, earlier runs' proofs are not run."""
        by_site = defaultdict(list)
        for finding in self.shown.standing if self.outputs.prove else ():
            if finding.reproduction and finding.reproduction.proven:
                by_site[format_location(finding)].append(finding.reproduction)
        return RegressionTests(self.run.create_reproduction_runner(), by_site) if by_site else None

    @property
    def branches(self) -> list[str]:
        """Return the branches that hold the fixes."""
        return [batch.branch for batch in self._fixing.sweep.batches] if self._fixing.sweep else []

    def conclusion(self) -> Conclusion:
        """Write the SARIF file, if one was asked for, and return the job's result."""
        if self.outputs.sarif:
            self.outputs.sarif.write_text(format_sarif(self.whole), encoding="utf-8")
        fixing, url = self._fixing, self._url
        posted = f"Posted at {url}" if url else ""
        offer = OFFER_TO_FIX if self.shown.standing and not self.outputs.fix else ""
        text = "\n".join(filter(None, [describe_assessment(self.shown), posted, fixing.text, offer]))
        fields = {name: value for name, value in fixing.fields.items() if name in ("sites", "batches")}
        fields |= (
            assessment_to_json(self.shown)
            | {"posted": self._posted, "url": self._url}
            | {"summary": format_summary(self.shown, SUMMARY_LIMIT)}
        )
        error = self.run.stopped or self._post_error or fixing.error or self._find_failure()
        return Conclusion(text, fields, error)

    def _find_failure(self) -> RunError | None:
        """Return an error if files went unreviewed or findings reach --fail-on."""
        reasons = []
        if paths := [file.path for file in self.shown.unreviewed]:
            reasons.append(f"{counted(len(paths), 'file')} not reviewed: {join_first(paths, 5)}.")
        if (bar := self.outputs.fail_on) and (
            failing := sum(finding.severity.rank <= bar.rank for finding in self.whole.standing)
        ):
            reasons.append(f"{counted(failing, 'finding')} at or above --fail-on {bar}.")
        return RunError(" ".join(reasons)) if reasons else None


def _convert_to_sites(findings: Sequence[Finding]) -> tuple[Site, ...]:
    """Make a site of each place of each finding. It has no text, since the fix is often on other lines."""
    sites: dict[str, Site] = {}
    for finding in findings:
        for place in finding.places:
            name = format_location(place)
            note = f"{finding.title}. {finding.body}" + (
                f" Also: {sites[name].note}" if name in sites else ""
            )
            sites[name] = Site(name, place.path, place.line, place.end_line, "", shape=finding.id, note=note)
    return tuple(sites.values())


def _group_files(findings: Sequence[Finding]) -> tuple[tuple[str, ...], ...]:
    """List the files of each finding that spans several, since one author must fix them together."""
    groups = (tuple(dict.fromkeys(place.path for place in finding.places)) for finding in findings)
    return tuple(group for group in groups if len(group) > 1)
