import pytest
from hypothesis import given
from hypothesis import strategies as st

from bot.core.data.changes import By
from bot.core.data.sweeps import SiteStatus
from bot.core.ids import digest
from bot.publish.pulls.marker import (
    MAX_PACKED_LENGTH,
    FileNotes,
    Marker,
    RecordedChange,
    SiteNote,
    read_marker,
    write_marker,
)

BASE, PUSHED = "a" * 40, "b" * 40


@given(st.dictionaries(st.text(), st.text(), max_size=4))
def test_a_marker_survives_any_text_and_an_edit_in_the_browser(reasons):
    judged = {path: FileNotes("ab", (SiteNote(":1", SiteStatus.LEFT, why),)) for path, why in reasons.items()}
    marker = Marker(BASE, PUSHED, judged=judged)
    assert read_marker(f"Words\r\n\r\n{write_marker(marker)}\r\nMore words") == marker


def test_a_huge_batch_forgets_reasons_before_it_forgets_changes():
    judged = {
        digest(n): FileNotes("ab", (SiteNote(":1", SiteStatus.LEFT, digest(n, length=64)),))
        for n in range(1000)
    }
    changes = tuple(RecordedChange((n,), By.RULE, "openai:scripted") for n in range(3000))
    written = write_marker(Marker(BASE, PUSHED, (1,) * 3000, changes, judged))
    assert len(written) < MAX_PACKED_LENGTH + 50
    assert read_marker(written).changes == changes
    assert 0 < len(read_marker(written).judged) < 1000


@pytest.mark.parametrize(("old", "new"), [("v1", "v2"), (" eN", " AA"), (" eN", " e"), ("<!--", "> <!--")])
def test_a_damaged_quoted_or_newer_marker_is_no_marker(old, new):
    assert read_marker(write_marker(Marker(BASE, PUSHED)).replace(old, new)) is None
