import msgspec
from hypothesis import given
from hypothesis import strategies as st

from bot.core.data.findings import Finding, FindingRecord, ReviewedCommits, Severity
from bot.core.ids import digest
from bot.github.pulls import Pull
from bot.github.reviews import Comment, Review
from bot.publish.findings.record import MAX_PACKED_LENGTH, read_record, write_record


def finding(words):
    return Finding(digest(words), "a.py", 1, 1, Severity.LOW, "correctness", words, words, words, "blob")


@given(st.text(), st.text())
def test_a_record_survives_any_words_and_an_edit_in_the_browser(words, around):
    record = FindingRecord((finding(words),), ReviewedCommits("a" * 40, "b" * 40, (words,)))

    assert read_record(f"{around}\r\n{write_record(record)}\r\n") == record


def test_a_damaged_record_or_one_that_names_no_commit_is_none():
    assert read_record(write_record(FindingRecord()).replace("v1 e", "v1 x")) is None
    assert read_record("<!-- wf-bot:record v1 eJyLjgUAARUAuQ== -->") is None
    assert (
        read_record(write_record(FindingRecord(reviewed=ReviewedCommits("--upload-pack=x", "b" * 40))))
        is None
    )


def test_what_was_read_is_forgotten_before_any_finding():
    record = FindingRecord(
        tuple(finding(str(n)) for n in range(100)), audited=tuple(map(digest, range(6000)))
    )

    written = write_record(record)

    assert len(written) < MAX_PACKED_LENGTH + 100
    assert read_record(written).findings == record.findings
    assert 0 < len(read_record(written).audited) < 6000


def test_our_shapes_read_what_github_really_sends(github_events):
    examples = github_events.examples()
    comments = examples["issue_comment"] + examples["pull_request_review_comment"]

    assert all(msgspec.convert(each["pull_request"], Pull).head.sha for each in examples["pull_request"])
    assert all(msgspec.convert(each["comment"], Comment).node_id for each in comments)
    assert all(msgspec.convert(each["review"], Review).id for each in examples["pull_request_review"])
