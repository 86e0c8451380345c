"""Findings as SARIF 2.1.0, which GitHub's code scanning and editors read."""

import json
from importlib.metadata import version
from urllib.parse import quote

from bot.core.data.findings import Assessment, Finding, Severity
from bot.core.secrets.redaction import redact_data

LEVELS = {
    Severity.CRITICAL: "error",
    Severity.HIGH: "error",
    Severity.MEDIUM: "warning",
    Severity.LOW: "note",
}
# GitHub reads a security alert's severity from its rule, as a score on the scale of CVSS.
SCORES = {Severity.CRITICAL: "9.5", Severity.HIGH: "8.0", Severity.MEDIUM: "5.5", Severity.LOW: "2.0"}


def format_sarif(assessment: Assessment) -> str:
    """Return the unresolved findings as a SARIF document, with secrets redacted."""
    rules = {_rule_id(finding): _build_rule(finding) for finding in assessment.standing}
    problems = [
        {
            "level": "error",
            "message": _build_message(f"Not reviewed: {file.reason}"),
            "locations": [_build_location(file.path)],
        }
        for file in assessment.unreviewed
    ]
    run = {
        "tool": {"driver": {"name": "wf-bot", "version": version("wf-bot"), "rules": list(rules.values())}},
        "automationDetails": {"id": f"wf-bot/{assessment.job}/"},
        "invocations": [{"executionSuccessful": not problems, "toolExecutionNotifications": problems}],
        "results": [_build_result(finding) for finding in assessment.standing],
    }
    log = {"$schema": "https://json.schemastore.org/sarif-2.1.0.json", "version": "2.1.0", "runs": [run]}
    return json.dumps(redact_data(log), indent=2) + "\n"


def _rule_id(finding: Finding) -> str:
    return f"{finding.category}/{finding.severity}" if finding.is_about_security else finding.category


def _build_rule(finding: Finding) -> dict[str, object]:
    about = {
        "text": finding.title if finding.is_from_recipe else f"A defect in the category {finding.category}"
    }
    rule = {"id": _rule_id(finding), "shortDescription": about, "fullDescription": about, "help": about}
    security = {"tags": ["security"], "security-severity": SCORES[finding.severity]}
    return {**rule, "properties": security if finding.is_about_security else {}}


def _build_result(finding: Finding) -> dict[str, object]:
    return {
        "ruleId": _rule_id(finding),
        "level": LEVELS[finding.severity],
        "message": _build_message(f"{finding.title}\n\n{finding.body}".strip()),
        "locations": [
            _build_location(finding.path, region={"startLine": finding.line, "endLine": finding.end_line})
        ],
        "relatedLocations": [
            _build_location(each.path, region={"startLine": each.line, "endLine": each.end_line})
            for each in finding.also
        ],
        "partialFingerprints": {"wfBotFinding/v1": finding.id},
        "properties": {"severity": finding.severity},
    }


def _build_location(path: str, **more: object) -> dict[str, object]:
    return {"physicalLocation": {"artifactLocation": {"uri": quote(path), "uriBaseId": "%SRCROOT%"}, **more}}


def _build_message(words: str) -> dict[str, str]:
    """Build a SARIF message, breaking up `[text](target)`, which SARIF would read as a link."""
    return {"text": words.replace("](", "] (")}
