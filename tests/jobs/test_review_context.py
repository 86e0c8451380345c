"""What finders and verifiers are shown, and how many of them there are."""

import pytest

from tests.fakes.model import call, output
from tests.panel import Panel, asked, claim, claims, verdict

FILLER = "\n" * 40


@pytest.fixture
def review(project, wf, model):
    def run(before, after, *flags, **panel):
        project.commit(before)
        project.commit(after)
        model.answer = Panel(**panel)
        return wf.json("review", "--base", "HEAD~", *model.flags, *flags)

    return run


def test_a_finder_sees_what_the_change_relies_on_and_what_relies_on_it(review, project, model):
    for number in range(4):
        project.commit({"shop.py": f"x = {number}\n", "schema.sql": f"-- {number}\n"})
    head = f"# Copyright Someone\nimport os\nfrom tax import tax_rate\n{FILLER}def total(cart):\n"
    before = {
        "shop.py": f"{head}    return cart.old_items\n",
        "tax.py": "def tax_rate():\n    return None\n",
        "bill.py": "total(cart)\ncart.old_items\n# the total(s)\nprint('total')\n",
        "locales/de.py": "total(1)\n",
        "pyproject.toml": '[project]\nrequires-python = ">=3.8"\n',
    }

    review(before, {"shop.py": f"{head}    return cart.new_items * tax_rate()\n"})

    prompt = model.requests[0].prompt
    for shown in (
        "3\tfrom tax import tax_rate",
        '<definition path="tax.py">\n1\tdef tax_rate():\n2\t    return None',
        "bill.py:1: total(cart)",
        "Uses of `old_items` (removed here):\nbill.py:2",
        "(new here): `new_items`",
        'requires-python = ">=3.8"',
        "schema.sql is unchanged, though it changed in 4 of the last 5 commits",
    ):
        assert shown in prompt
    assert not [it for it in ("Copyright", "import os", "locales", "bill.py:3", "bill.py:4") if it in prompt]


def test_a_long_c_function_keeps_its_whole_header(review, model):
    code = "static void\nwalk(int from,\n     int to)\n{\n" + "  step();\n" * 200 + "  stop(1);\n}\n"

    review({"a.c": code}, {"a.c": code.replace("(1)", "(2)")})

    assert "1\tstatic void\n2\twalk(int from,\n3\t     int to)\n4\t{\n… lines" in model.requests[0].prompt


@pytest.mark.parametrize(
    ("path", "code", "finders"),
    [
        ("a.py", "subprocess.run(x, shell=True)\n", 2),
        ("test_a.py", "subprocess.run(x, shell=True)\n", 1),
        ("a.py", "x = 1\n" * 300, 2),
    ],
    ids=["risky", "test", "large"],
)
def test_only_a_risky_or_large_change_gets_more_finders(review, model, path, code, finders):
    review({"b.py": ""}, {path: code})

    assert len(asked(model, "finder")) == finders


def test_a_verifier_gets_the_hunk_and_the_finders_reads_and_a_finding_keeps_its_places(review, model):
    also = [{"path": "b.py", "line": 9, "quote": "use(a)"}, {"path": "b.py", "line": 1, "quote": "invented"}]
    found = output({"findings": [claim("a.py", "a = 2", also=also)]})

    result = review(
        {"a.py": "a = 1\n", "b.py": "far = 'away'\nuse(a)\n"},
        {"a.py": "a = 2\n", "other.py": "unrelated = 1\n"},
        finder=lambda request: call("read_file", file_path="b.py") if request.turn == 1 else found,
    )

    (verifier,) = asked(model, "verifier")
    assert "1+\ta = 2" in verifier.prompt
    assert "1\tfar = 'away'" in verifier.prompt
    assert "unrelated" not in verifier.prompt
    (also,) = result["findings"][0]["also"]
    assert (also["path"], also["line"], also["end_line"]) == ("b.py", 2, 2)
    assert "Also at `b.py:2`" in result["summary"]


@pytest.mark.parametrize(
    ("suggestion", "rejected", "expected"),
    [
        ("use(x + 1)", False, ("    use(x + 1)", None)),
        ("if x:\n    use(x)", False, ("    if x:\n        use(x)", None)),
        ("  use(x + 1)", False, (None, "indentation")),
        ("    use(x", False, (None, "syntax")),
        ("    use(x + 1)", True, (None, "rejected")),
    ],
)
def test_a_suggestion_is_indented_or_withheld_with_the_reason(review, suggestion, rejected, expected):
    (finding,) = review(
        {"b.py": ""},
        {"a.py": "for x in y:\n    pass\n    use(x)\n"},
        finder=claims(claim("a.py", "    use(x)", suggestion=suggestion)),
        verifier=verdict(False, bad_suggestion=rejected),
    )["findings"]

    assert (finding["suggestion"], finding["suggestion_problem"]) == expected
