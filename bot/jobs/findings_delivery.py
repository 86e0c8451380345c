"""What a review and an audit do with their findings: post them, have them fixed, and judge the run."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from bot.core.errors import RunError, Stopped
from bot.core.findings import Assessment, Finding, Severity
from bot.core.sites import Site
from bot.core.wording import counted, join_first
from bot.jobs.conclusion import Conclusion
from bot.jobs.migrate import migrate
from bot.migrate.request import MigrateRequest, Publishing
from bot.report.markdown.findings import format_summary
from bot.report.sarif import format_sarif
from bot.report.terminal.findings import assessment_to_json, describe_assessment
from bot.workflow.run import Run, recipe_from_settings

SUMMARY_LIMIT = 60_000


@dataclass(frozen=True)
class DeliveryOptions:
    post: bool = False
    fix: bool = False
    fail_on: Severity | None = None
    sarif: Path | None = None


@dataclass
class FindingsDelivery:
    run: Run
    outputs: DeliveryOptions
    whole: Assessment
    shown: Assessment
    """Without what is withheld."""
    _posting: dict[str, object] = field(default_factory=lambda: {"posted": None, "url": None})
    _fixing: Conclusion = field(default_factory=Conclusion)
    _post_error: RunError | None = None

    async def post(self, write: Callable[[], Awaitable[str]], permission: str) -> None:
        """Findings that were paid for are shown whatever GitHub says."""
        from bot.github.client import RequestRejected

        self._posting["posted"] = False
        try:
            self._posting = {"posted": True, "url": await write()}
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
        if not self.shown.standing or self.run.stopped:
            return
        recipe = replace(
            recipe_from_settings(self.run.config, name, goal), guidance=self.run.library.prompt("fix")
        )
        sites = _sites(self.shown.standing)
        request = MigrateRequest(recipe, self.shown.commit, sites=sites, learn=False, publishing=publishing)
        try:
            self._fixing = await migrate(self.run, request)
        except RunError as error:
            ending = error if isinstance(error, Stopped) else RunError(f"Nothing was fixed: {error}")
            self._fixing = Conclusion(error=ending)

    @property
    def branches(self) -> list[str]:
        """Those that hold the fixes."""
        return [batch.branch for batch in self._fixing.sweep.batches] if self._fixing.sweep else []

    def conclusion(self) -> Conclusion:
        if self.outputs.sarif:
            self.outputs.sarif.write_text(format_sarif(self.whole), encoding="utf-8")
        fixing, url = self._fixing, self._posting["url"]
        text = "\n".join(
            filter(None, [describe_assessment(self.shown), f"Posted at {url}" if url else "", fixing.text])
        )
        fields = {name: value for name, value in fixing.fields.items() if name in ("sites", "batches")}
        fields |= (
            assessment_to_json(self.shown)
            | self._posting
            | {"summary": format_summary(self.shown, SUMMARY_LIMIT)}
        )
        error = self.run.stopped or self._post_error or fixing.error or self._shortfall()
        return Conclusion(text, fields, error)

    def _shortfall(self) -> RunError | None:
        reasons = []
        if paths := [file.path for file in self.shown.unreviewed]:
            reasons.append(f"{counted(len(paths), 'file')} not reviewed: {join_first(paths, 5)}.")
        if (bar := self.outputs.fail_on) and (
            failing := sum(finding.severity.rank <= bar.rank for finding in self.whole.standing)
        ):
            reasons.append(f"{counted(failing, 'finding')} at or above --fail-on {bar}.")
        return RunError(" ".join(reasons)) if reasons else None


def _sites(findings: Sequence[Finding]) -> tuple[Site, ...]:
    """They have no text, since a defect is often mended on other lines than those that show it."""
    sites: dict[str, Site] = {}
    for finding in findings:
        name = f"{finding.path}:{finding.line}"
        note = f"{finding.title}. {finding.body}" + (f" Also: {sites[name].note}" if name in sites else "")
        sites[name] = Site(
            name, finding.path, finding.line, finding.end_line, "", shape=finding.id, note=note
        )
    return tuple(sites.values())
