"""Which findings an audit keeps out of a public log."""

import pytest

from tests.panel import Panel, marked, module, verdict

CASES = {
    "its title": ({"title": "SQL injection through x"}, {}, 1),
    "its body": ({"body": "An attacker who sets x reads any file."}, {}, 1),
    "a verifier": ({}, {"security": True}, 1),
    "nothing": ({"body": "The author's accessor breaks dependency injection."}, {"security": False}, 0),
}


@pytest.mark.parametrize("shown_by", CASES)
def test_a_vulnerability_that_is_filed_under_correctness_is_withheld(
    project, wf, model, monkeypatch, shown_by
):
    words, judged, withheld = CASES[shown_by]
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    project.commit({"a.py": module("f", bugs="f")})
    model.answer = Panel(finder=lambda it: marked(it, **words), verifier=verdict(False, **judged))

    result = wf.json("audit", *model.flags)

    assert (result["withheld"], len(result["findings"])) == (withheld, 1 - withheld)
