"""Keeps a public repository's security findings out of what anyone may read."""

import json
import os
from dataclasses import replace
from pathlib import Path

from bot.core.data.findings import Assessment
from bot.journal.journal import Journal
from bot.report.summary import read_job_fields


def withhold_security_findings(assessment: Assessment) -> Assessment:
    """Return the assessment without its security findings, and count them as withheld.

    Other findings on the same lines are removed too, since they may reveal the same flaw.
    """
    secret = [each for each in assessment.findings if each.is_about_security]
    public = tuple(each for each in assessment.findings if not any(map(each.overlaps, secret)))
    shown = replace(assessment, findings=public)
    return replace(shown, withheld=len(assessment.standing) - len(shown.standing))


def must_withhold(journal: Journal) -> bool:
    """Tell whether the run's report must leave out text that could reveal a security finding.

    An audit in a public repository's CI always must, since one that stopped early has counted no findings.
    """
    return bool(read_job_fields(journal).get("withheld")) or (
        journal.record.job == "audit" and _in_public_ci()
    )


def in_actions() -> bool:
    """Tell whether this process runs in GitHub Actions."""
    return os.environ.get("GITHUB_ACTIONS") == "true"


def _in_public_ci() -> bool:
    if not in_actions():
        return False
    try:
        event = json.loads(Path(os.environ["GITHUB_EVENT_PATH"]).read_bytes())
        return event["repository"]["private"] is not True
    except (KeyError, TypeError, OSError, ValueError):
        return True
