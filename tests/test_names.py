import re
from collections import Counter
from pathlib import Path


def test_no_two_classes_share_a_name():
    sources = (path.read_text() for path in (Path(__file__).parents[1] / "bot").rglob("*.py"))
    names = Counter(name for text in sources for name in re.findall(r"^class ([A-Z]\w*)", text, re.MULTILINE))

    assert len(names) > 100 and [name for name, count in names.items() if count > 1] == []
