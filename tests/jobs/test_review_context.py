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

    assert "1\tstatic void\n2\twalk(int from,\n3\t     int to)\n4\t{\n…\n" in model.requests[0].prompt


@pytest.mark.parametrize(
    ("path", "code", "finders"),
    [
        ("a.py", "subprocess.run(x, shell=True)\n", 2),
        ("a.py", "x = 1  # for the subprocess\n", 1),
        ("test_a.py", "subprocess.run(x, shell=True)\n", 1),
        ("a.py", "x = 1\n" * 300, 2),
    ],
    ids=["risky", "comment", "test", "large"],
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


def test_a_long_function_is_cut_to_what_bears_on_its_change(review, model):
    steps = "        step()\n" * 60
    notes = "".join(f"    Note {number}.\n" for number in range(20))
    code = f'def f(rows):\n    """Do.\n{notes}    """\n    left = deque()\n    for row in rows:\n{steps}'

    review({"a.py": f"{code}        pass\n{steps}"}, {"a.py": f"{code}        left = []\n{steps}"})

    prompt = model.requests[0].prompt
    assert "24\t    left = deque()\n25\t    for row in rows:\n…" in prompt
    assert "Note 9" not in prompt
    assert prompt.count("step()") < 30


def test_a_finder_sees_the_only_caller_and_the_other_use_of_a_constant(review, model):
    before = {
        "a.py": "def set_mode(x):\n    return x\n",
        "b.py": "def main():\n    value = None\n    set_mode(value)\n",
        "c.py": "allowed = [FAST_MODE]\n",
    }

    review(
        before | {"a.py": f"# FAST_MODE\n{before['a.py']}"},
        {"a.py": "def set_mode(x):\n    return FAST_MODE\n"},
    )

    assert "2\t    value = None" in model.requests[0].prompt
    assert "c.py:1: allowed = [FAST_MODE]" in model.requests[0].prompt


@pytest.mark.parametrize(("others", "verifiers"), [([(3, False), (2, True)], 1), ([(2, True)], 2)])
def test_one_verifier_judges_several_claims_and_one_that_it_leaves_out_gets_its_own(
    review, model, others, verifiers
):
    listed = [{"claim": number, "refuted": refuted, "reason": "I looked."} for number, refuted in others]

    result = review(
        {"b.py": ""},
        {"a.py": "a = 1\nb = 2\nc = 3\n"},
        finder=claims(*(claim("a.py", quote) for quote in ("a = 1", "b = 2", "c = 3"))),
        verifier=lambda it: verdict(False, **({"others": listed} if "`others`" in it.prompt else {}))(it),
    )

    assert [finding["line"] for finding in result["findings"]] == [1, 3]
    assert len(asked(model, "verifier")) == verifiers


def test_a_verifier_gets_only_the_part_of_a_long_read_that_the_claim_names(review, model):
    filler = "unrelated = 1\n" * 100
    found = output({"findings": [claim("a.py", "a = 2", body="It breaks load_rows.")]})
    reads = [call("read_file", file_path=path) for path in ("b.py", "c.py")]

    review(
        {"a.py": "a = 1\n", "b.py": f"{filler}load_rows(a)\n{filler}", "c.py": filler},
        {"a.py": "a = 2\n"},
        finder=lambda request: reads if request.turn == 1 else found,
    )

    (verifier,) = asked(model, "verifier")
    assert "101\tload_rows(a)" in verifier.prompt
    assert verifier.prompt.count("unrelated") < 30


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
