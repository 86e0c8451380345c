from collections import Counter

from hypothesis import given
from hypothesis import strategies as st

from bot.report.markdown import step

HOSTILE = st.lists(st.sampled_from([*"\r\n%,:= a\u2028", "::", "##[error]", "%0A"]), max_size=8).map("".join)


def finding(severity, **more):
    return {"severity": severity, "title": "T", "body": "B", "path": "a.py", "line": 1} | more


def test_each_level_has_ten_annotations_at_most_and_counts_the_rest():
    findings = [finding("high")] * 30 + [finding("medium")] * 10 + [finding("low")]
    shown = step.build_annotations({"status": "failed", "error": "Too many.", "findings": findings})
    assert Counter(each.level for each in shown) == {"error": 10, "warning": 10, "notice": 1}
    assert (shown[0].message, shown[9].message) == ("Too many.", "22 more: see the summary.")


@given(HOSTILE)
def test_text_cannot_leave_its_annotation(text):
    (shown,) = step.build_annotations(
        {"status": "done", "findings": [finding("low", title=text, body=text, path=text)]}
    )
    _, head, _ = str(shown).split("::", 2)
    assert not {"\r", "\n"} & set(str(shown))
    assert head.endswith("line=1")
    assert head.count(",") <= 2


@given(HOSTILE)
def test_a_value_sets_no_other_output(text):
    assert len(step.format_output_file({"url": f"x{text}"}).splitlines()) == 1


def test_a_huge_sweeps_summary_fits_and_says_what_it_left_out():
    sites = [{"path": f"{n}.py", "line": 1, "status": "failed", "reason": "@team " * 99} for n in range(500)]
    batches = [{"branch": "b" * 2000, "files": [], "outcome": "opened", "pr": None}] * 600
    shown = step.format_step_summary({"status": "failed", "error": "No.", "sites": sites, "batches": batches})
    assert len(shown.encode()) <= 1 << 20
    assert all(words in shown for words in ("500 sites failed", "400 more sites", "Left out for length"))
    assert "@team" not in shown
