from hypothesis import given
from hypothesis import strategies as st

from bot.core.data.sites import Site

PATTERN = {"patterns": ("$X.utcnow()",), "langs": ("python",)}
OLD = "a = dt.utcnow()\nkeep()\nb = arrow.utcnow()\n"
DONE = "import z\na = dt.now()\nkeep()\nb = arrow.utcnow()\n"


def said(failures):
    return " | ".join(failure.message for failure in failures)


def test_each_site_must_be_gone_or_left_with_a_reason(judge):
    files = {"a.py": (OLD, DONE)}
    assert not judge(files, left=["a.py:3"], **PATTERN)
    assert "a.py:3 is unchanged" in said(judge(files, **PATTERN))
    assert "without a reason" in said(judge(files, left={"a.py:3": " "}, **PATTERN))
    assert "not one of the sites" in said(judge(files, left=["a.py:3", "a.py:9"], **PATTERN))
    assert "a.py:1 is in `left`, but it is gone" in said(judge(files, left=["a.py:1", "a.py:3"], **PATTERN))


def test_an_empty_change_must_explain_every_site(judge):
    assert not judge({"a.py": (OLD, OLD)}, left=["a.py:1", "a.py:3"], **PATTERN)
    assert "a.py:3 is unchanged" in said(judge({"a.py": (OLD, OLD)}, left=["a.py:1"], **PATTERN))


def test_a_respelling_passes_only_when_it_is_explained(judge):
    files = {"a.py": (OLD, OLD.replace("dt.", "other."))}
    assert "a.py:1 was edited but still matches" in said(judge(files, left=["a.py:3"], **PATTERN))
    assert not judge(files, left=["a.py:1", "a.py:3"], **PATTERN)


def test_a_new_match_fails_in_any_file(judge):
    files = {"a.py": (OLD, DONE + "keep()\nx.utcnow()\n"), "b.py": (None, "y.utcnow()\n")}
    assert [failure.path for failure in judge(files, left=["a.py:3"], **PATTERN)] == ["a.py", "b.py"]


def test_sites_of_another_unit_may_stay(judge):
    assert not judge({"a.py": (OLD, DONE)}, sites=[Site("a.py:1", "a.py", 1, 1, "dt.utcnow()")], **PATTERN)


@given(st.lists(st.tuples(st.booleans(), st.booleans()), min_size=1, max_size=6), st.booleans())
def test_identical_sites_are_told_apart(judge, choices, imported):
    old = "".join(f"def f{n}():\n    x.utcnow()\n" for n in range(len(choices)))
    new = "".join(
        f"def f{n}():\n    x.{'now' if done else 'utcnow'}()\n" for n, (done, _) in enumerate(choices)
    )
    left = [f"a.py:{2 * n + 2}" for n, (_, stays) in enumerate(choices) if stays]
    failures = judge({"a.py": (old, "import z\n" * imported + new)}, left=left, **PATTERN)
    assert (not failures) == all(done != stays for done, stays in choices)


def test_a_moved_file_takes_its_sites_along(tripped):
    assert not tripped({"a.py": (OLD, None), "b.py": (None, DONE)}, left=["a.py:3"], **PATTERN)
    assert not tripped({"a.py": ("x.utcnow()\n", None), "lib/a.py": (None, "x.now()\n")}, **PATTERN)
    for name in ("b.py", "b.txt"):
        assert tripped({"a.py": (OLD, None), name: (None, OLD)}, **PATTERN) == {"sites"}


def test_deleting_a_file_migrates_only_a_whole_file_site(tripped):
    files = {"a.py": (OLD, None)}
    assert tripped(files, **PATTERN) == {"deleted-files"}
    assert not tripped(files, allow=("deleted-files",), **PATTERN)
    assert not tripped(files, sites=[Site("a.py:1", "a.py", 1, 3, "")])
    for line, end_line in (1, 1), (2, 3):
        assert tripped(files, sites=[Site("finding", "a.py", line, end_line, "")]) == {"deleted-files"}


def test_a_whole_file_site_needs_its_file_changed_or_moved(tripped):
    sites = [Site("a.py:1", "a.py", 1, 3, "")]
    assert not tripped({"a.py": (OLD, DONE)}, sites=sites)
    assert not tripped({"a.py": (OLD, None), "b.py": (None, OLD)}, sites=sites)
    assert tripped({"b.py": (OLD, DONE)}, sites=sites) == {"sites"}


def test_a_listed_site_is_touched_or_says_where_its_fix_is(judge):
    old = "a()\nf(x)\nb()\nf(x)\nc()\n"
    sites = [Site("a.py:4", "a.py", 4, 4, "f(x)", note="x is undefined")]
    elsewhere = {"a.py": (old, "a()\nf(y)\nb()\nf(x)\nc()\n")}
    assert not judge({"a.py": (old, "a()\nf(x)\nb()\nf(y)\nc()\n")}, sites=sites, **PATTERN)
    assert "on another line" in said(judge(elsewhere, sites=sites))
    assert not judge(elsewhere, sites=sites, left={"a.py:4": "fixed on line 2"})
