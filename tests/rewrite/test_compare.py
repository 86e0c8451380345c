import pytest

from bot.rewrite.compare import matches_approved_edit


@pytest.mark.parametrize(
    ("path", "made", "approved"),
    [
        ("a.py", "assert f(a, b) == c\n", "assert (\n    f(a, b,)\n    == (c)\n)\n"),
        ("a.py", "f('a')  # why\n", '# why\nf("a")\n'),
        ("a.py", "from a import b, c\nb(c)\n", "from a import c\nfrom a import b\n\nb(c)\n"),
        ("a.ts", "f('a')\n", 'f("a");\r\n'),
        (
            "a.go",
            'package a\nimport "os"\nvar b = os.F()\n',
            'package a\nimport (\n\t"os"\n)\nvar b = os.F()\n',
        ),
        ("a.txt", "one two\n", "one\n  two\n"),
    ],
)
def test_layout_does_not_count(path, made, approved):
    assert matches_approved_edit(path, b"", made.encode(), approved.encode())


@pytest.mark.parametrize(
    ("made", "approved"),
    [
        ("assert a or b == c\n", "assert (a or b) == c\n"),
        ("x = (a)\n", "x = (a,)\n"),
        ("f('a b')\n", "f('a  b')\n"),
        ("f('a\\nb')\n", "f('a\\nc')\n"),
        ("if a:\n    b()\nc()\n", "if a:\n    b()\n    c()\n"),
        ("f(zone)\n", "from a import zone\nf(zone)\n"),
        ("from b import zone\nf(zone)\n", "from a import zone\nf(zone)\n"),
        ("f()\n", "f()  # why\n"),
    ],
)
def test_meaning_does(made, approved):
    assert not matches_approved_edit("a.py", b"", made.encode(), approved.encode())


def test_only_the_sites_that_the_rule_passed_over_may_differ():
    before, approved = b"old(1)\nold(2, 3)\n", b"new(1)\nassert new(2), 3\n"

    assert matches_approved_edit("a.py", before, b"new(1)\nold(2, 3)\n", approved, ["old(2, 3)"])
    assert not matches_approved_edit("a.py", before, b"bad(1)\nold(2, 3)\n", approved, ["old(2, 3)"])


def test_a_site_that_was_passed_over_may_differ_in_one_name_alone():
    before, approved = b"old(1)\nold(2, 3)\n", b"new(1)\nnew(2, 3)\n"

    assert matches_approved_edit("a.py", before, b"new(1)\nold(2, 3)\n", approved, ["old(2, 3)"])
