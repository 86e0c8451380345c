import re
from dataclasses import replace

import pytest

from benchmarks.crew import ASSERT_EQUAL, RENAME, Crew, Migration, renaming, role_of
from tests.crew import BRANCH, change_ids, done, edit, path_of, verdicts
from tests.fakes.model import costing, output, status

pytestmark = pytest.mark.usefixtures("author_per_file")

RIGHT = {"pattern": "old($A)", "rewrite": "new($A)"}
UTC = Migration(
    "Use aware times",
    "python",
    "$X.utcnow()",
    renaming("datetime.utcnow()", "datetime.now(timezone.utc)"),
    imports=lambda code: [("import datetime\n", "import datetime, timezone\n")],
)
WIDE = {
    "pattern": "$X.utcnow()",
    "rewrite": "$X.now(timezone.utc)",
    "imports": ["from datetime import timezone"],
}


def modules(count, text="value = old({})\n", name="m"):
    return {f"{name}{number:02}.py": text.format(number) for number in range(count)}


def asked(model, role):
    return [request for request in model.requests if role_of(request) == role]


def crew_with(migration=RENAME, **roles):
    crew = Crew(migration)
    vars(crew).update(roles)
    return crew


def makers(result):
    return {f"{site['path']}:{site['line']}": site["by"] for site in result["sites"]}


def clocks():
    standard = modules(12, "from datetime import datetime\n\nat = datetime.utcnow()\n")
    return standard | modules(10, "import arrow\n\nat = arrow.utcnow()\n", name="own")


def test_a_rule_learned_from_the_pilot_does_the_rest_and_every_change_is_reviewed(project, wf, model):
    project.commit(modules(20))
    model.answer = Crew(RENAME)

    ran = wf(*RENAME.arguments, *model.flags, "--json")

    assert list(makers(ran.json).values()).count("rule") == 15 and len(asked(model, "author")) == 5
    reviewed = "".join(request.prompt for request in asked(model, "reviewer"))
    assert all(f"+value = new({number})" in reviewed for number in range(20))
    assert len(asked(model, "reviewer")) == 6
    assert project.show(BRANCH, "m19.py") == b"value = new(19)\n"
    assert "Learned 1 rule" in ran.err and "Forecast for the rest: 1 request" in ran.err


def test_without_learning_later_authors_get_the_pilots_edits_as_examples(project, wf, model):
    project.commit(modules(20))
    model.answer = Crew(RENAME)

    wf.json(*RENAME.arguments, "--no-learn", *model.flags)

    assert not asked(model, "learner")
    assert ["+value = new(0)" in request.prompt for request in asked(model, "author")] == [False] * 5 + [
        True
    ] * 15


def test_the_pilot_corrects_the_forecast_for_a_model_that_takes_more(project, wf, model):
    project.commit(modules(20))
    model.answer = lambda request: costing(9000, 1000, Crew(RENAME)(request))

    ran = wf(*RENAME.arguments, "--no-learn", *model.flags)

    tokens = re.search(r"for the rest: 30 requests · ([\d,]+) tokens", ran.err)[1]
    assert int(tokens.replace(",", "")) == pytest.approx(30 * 10_000, rel=0.01)


def test_a_script_cannot_settle_one_task_with_anothers_change(project, wf, model):
    script = """const [first, second] = args.tasks;
    const change = await agent("Do it", {workingDir: first.workingDir, verify: {}});
    await agent("Right?", {reviews: [change]});
    return {[first.id]: [change.id], [second.id]: [change.id]};"""
    project.commit(modules(2) | {".wf-bot/workflows/migrate.js": script})
    model.answer = Crew(RENAME)

    result = wf.json(*RENAME.arguments, *model.flags, code=1)

    assert [site["status"] for site in result["sites"]] == ["migrated", "failed"]


def test_a_reviewer_is_shown_only_the_start_of_a_lock_files_diff(project, wf, model):
    project.commit(modules(1))
    model.answer = Crew(RENAME)

    wf.json(*RENAME.arguments, "--prepare", "seq 1000 > deps.lock", *model.flags)

    prompt = asked(model, "reviewer")[0].prompt
    assert "+150\n" in prompt and "+250\n" not in prompt and "are not shown" in prompt


def test_a_wrong_rule_is_shown_its_faults_and_never_applied(project, wf, model):
    project.commit(modules(20))
    rules = iter([{"pattern": "old($A", "rewrite": "x"}, RIGHT | {"rewrite": "new($A, 0)"}, RIGHT])
    model.answer = crew_with(learner=lambda _: output({"rules": [next(rules)]}))

    wf.json(*RENAME.arguments, *model.flags)

    feedback = asked(model, "learner")[2].prompt
    assert "Not valid" in feedback and "-value = new(0, 0)\n+value = new(0)" in feedback
    assert project.show(BRANCH, "m19.py") == b"value = new(19)\n" and len(asked(model, "author")) == 5


def test_a_special_case_seen_once_keeps_its_own_rule_ahead_of_the_general_one(project, wf, model):
    special = {"a.py": "value = old(0.)\n", "z.py": "value = old(0.)\nother = old(5)\n"}
    project.commit(modules(18, "value = old(10{})\n") | special)
    rules = ({"pattern": "old(0.)", "rewrite": "zero()"}, RIGHT)

    def change(code):
        return ("old(0.)", "zero()") if code.startswith("old(0.)") else ("old(", "new(")

    model.answer = Crew(replace(RENAME, change=change, rules=rules))
    result = wf.json(*RENAME.arguments, *model.flags)

    assert project.show(BRANCH, "z.py") == b"value = zero()\nother = new(5)\n"
    assert makers(result)["z.py:1"] == "rule"


def test_a_rule_that_touches_a_site_that_was_left_is_refused(project, wf, model):
    project.commit(clocks())
    model.answer = Crew(replace(UTC, rules=(WIDE,)))

    result = wf.json(*UTC.arguments, *model.flags)

    assert set(makers(result).values()) == {"agent"}
    assert "(arrow.utcnow()), which must be left" in asked(model, "learner")[1].prompt


def test_a_rule_keeps_to_its_shapes_and_its_saved_recipe_needs_no_model(project, wf, model):
    """The rule would match the large file's `clock.utcnow()`, which the pilot never saw."""
    project.commit(clocks() | {"rare.py": "import clock\n" + "at = clock.utcnow()\n" * 2})
    model.answer = Crew(replace(UTC, rules=(WIDE | {"where": {"X": "datetime|clock"}},)))

    first = wf.json(*UTC.arguments, "--save-recipe", "recipes/aware.yml", *model.flags)
    project.commit({"later.py": "from datetime import datetime\nat = datetime.utcnow(), arrow.utcnow()\n"})
    again = wf.json("migrate", "--recipe", "recipes/aware.yml")

    assert (makers(first)["m11.py:3"], makers(first)["rare.py:2"]) == ("rule", "agent")
    assert len(again["sites"]) == 13 and {site["status"] for site in again["sites"]} == {"migrated"}
    assert project.show(again["batches"][0]["commit"], "later.py") == (
        b"from datetime import datetime, timezone\nat = datetime.now(timezone.utc), arrow.utcnow()\n"
    )


@pytest.mark.parametrize("edit", ["", "guidance: Keep the comments.\n"])
def test_a_saved_recipe_that_was_edited_is_kept_when_it_is_replaced(project, wf, model, edit):
    project.commit(modules(2))
    model.answer = Crew(RENAME)
    command = (*RENAME.arguments, "--save-recipe", "new.yml", *model.flags)
    wf.json(*command, "--dry-run")
    mine = (project.root / "new.yml").read_text() + edit
    (project.root / "new.yml").write_bytes(mine.replace("\n", "\r\n").encode())

    wf.json(*command)

    assert "rewrite: new($A)" in (project.root / "new.yml").read_text()
    assert [path.read_text() for path in project.root.glob("new.yml.*")] == [mine] * bool(edit)


def test_a_small_sweep_learns_only_for_a_recipe_that_is_to_be_saved(project, wf, model):
    project.commit(modules(2))
    model.answer = Crew(RENAME)

    wf.json(*RENAME.arguments, "--save-recipe", "new.yml", *model.flags)

    assert "rewrite: new($A)" in (project.root / "new.yml").read_text()


@pytest.mark.parametrize(
    ("name", "cause"), [("mine.yml", "exists"), ("r.txt", ".yml"), ("m00.py/r.yml", "way")]
)
def test_a_recipe_that_cannot_be_saved_is_refused_before_any_request(project, wf, model, name, cause):
    project.commit(modules(1) | {"mine.yml": "goal: Mine\n"})

    assert cause in wf.json(*RENAME.arguments, "--save-recipe", name, *model.flags, code=2)["error"]
    assert not model.requests


def test_an_author_and_a_reviewer_do_not_both_read_all_that_a_rule_did(project, wf, model):
    sure = "".join(f"self.assertEqual(\n    value{number}, 1\n)\n" for number in range(40))
    project.commit({"a.py": sure + "self.assertEqual(a, b, 'why')\n"})
    project.write(
        {"r.yml": f"goal: Plain\npattern: self.assertEqual($$$A)\nrules: {list(ASSERT_EQUAL.rules)}"}
    )
    model.answer = Crew(ASSERT_EQUAL)

    result = wf.json("migrate", "--recipe", "r.yml", *model.flags)

    (author,), (reviewer,) = asked(model, "author"), asked(model, "reviewer")
    assert "a.py:121 (now line 41)" in author.prompt and "41\tself.assertEqual(a, b" in author.prompt
    assert "<diff>" not in author.prompt and "a.py:4" not in str(author.schema)
    assert "+assert value0 == 1" in reviewer.prompt and "+assert a == b, 'why'" in reviewer.prompt
    assert [site["by"] for site in result["sites"]] == ["rule"] * 40 + ["agent"]


def test_a_rules_change_that_is_rejected_goes_to_an_author(project, wf, model):
    project.commit(modules(20))

    def reviewer(request):
        answer = verdicts(request)
        if "+value = new(19)" not in request.prompt:
            return answer
        *others, last = change_ids(request)
        return output(
            {"verdicts": [{"change": c, "reason": "Use 91.", "approved": c != last} for c in [*others, last]]}
        )

    def author(request):
        return [edit("m19.py", "19", "91"), done()] if "Use 91." in request.prompt else Crew(RENAME)(request)

    model.answer = crew_with(author=author, reviewer=reviewer)
    result = wf.json(*RENAME.arguments, *model.flags)

    assert project.show(BRANCH, "m19.py") == b"value = new(91)\n" and makers(result)["m19.py:1"] == "agent"


def test_a_failed_pilot_stops_the_sweep_and_a_resume_goes_on(project, wf, model):
    project.commit(modules(20))
    model.answer = crew_with(author=lambda r: Crew(RENAME)(r) if "m00.py" in r.prompt else status(400, "No."))

    halted = wf.json(*RENAME.arguments, *model.flags, code=1)

    assert [site["status"] for site in halted["sites"]] == ["migrated"] + ["failed"] * 4 + ["pending"] * 15
    assert "failed in 4 of its 5 files" in halted["error"] and "runs resume" in halted["error"]
    assert len(asked(model, "author")) == 5
    resumed = wf.json("migrate", "--resume", "last", code=1)
    assert "pending" not in {site["status"] for site in resumed["sites"]}


def test_a_given_rule_stops_early_when_reviewers_reject_its_first_changes(project, wf, model):
    project.commit(modules(20))

    def author(request):
        return [edit(request.prompt.split("Your files: ")[1].split()[0], "wrong(", "new("), done()]

    model.answer = crew_with(
        author=author, reviewer=lambda r: verdicts(r, "wrong(" not in r.prompt, "Not it.")
    )
    result = wf.json(*RENAME.arguments, "--rewrite", "wrong($A)", *model.flags, code=1)

    assert [site["status"] for site in result["sites"]] == ["migrated"] * 5 + ["pending"] * 15
    assert "Not it." in result["error"] and "Correct the rules" in result["error"]


def test_resumes_repeat_no_request_wherever_the_budget_ended_the_run(project, wf, model):
    project.commit(modules(22))
    rules = [RIGHT | {"rewrite": "new($A, 0)"}, RIGHT]
    crew = crew_with(learner=lambda request: output({"rules": [rules["<faults>" in request.prompt]]}))
    model.answer = lambda request: costing(90, 10, crew(request))

    wf.json(*RENAME.arguments, "--budget", "300", "--concurrency", "1", *model.flags, code=3)
    for budget in (
        "1100",
        "1300",
    ):  # between the learner's rounds, then between the reviews of the rule's changes
        wf.json("migrate", "--resume", "last", "--budget", budget, code=3)
    result = wf.json("migrate", "--resume", "last", "--budget", "1m")

    assert {site["status"] for site in result["sites"]} == {"migrated"}
    assert len({request.text for request in model.requests}) == len(model.requests) == 15


def test_a_resume_after_a_partial_publication_pays_for_no_second_pilot(project, wf, model, github):
    project.commit(modules(26))
    github.host(project)
    crew = Crew(RENAME)
    model.answer = lambda request: costing(90, 10, crew(request))

    wf.json(*RENAME.arguments, "--pr", "--budget", "400", "--concurrency", "1", *model.flags, code=3)
    assert len(github.pulls) == 1  # Two files of the pilot.
    wf.json("migrate", "--resume", "last", "--budget", "1200", code=3)  # The rule, and one review.
    result = wf.json("migrate", "--resume", "last", "--budget", "1m")

    assert {site["status"] for site in result["sites"]} == {"migrated"}
    assert (len(asked(model, "author")), len(asked(model, "learner"))) == (5, 1)


def trying_once(request):
    return Crew(RENAME).author(request) if request.turn == 1 else status(400, "No.")


def test_a_pilot_whose_union_would_fail_too_stops_the_sweep(project, wf, model):
    project.commit(modules(20))
    model.answer = crew_with(author=trying_once)

    halted = wf.json(*RENAME.arguments, "--check", "! grep new {files}", *model.flags, code=1)

    assert [site["status"] for site in halted["sites"]] == ["failed"] * 5 + ["pending"] * 15


def test_a_learned_rule_that_breaks_only_the_suite_goes_to_authors_and_is_not_saved(project, wf, model):
    project.commit(modules(5) | modules(30, "value = old(100{})\n", name="big"))
    model.answer = crew_with(
        author=lambda r: (
            [edit(path_of(r), "new(", "newer("), done()]
            if "broke the project" in r.prompt
            else Crew(RENAME).author(r)
        )
    )
    check = "! grep -l 'new(100' *.py"

    result = wf.json(*RENAME.arguments, "--check", check, "--save-recipe", "new.yml", *model.flags)

    assert set(makers(result).values()) == {"agent"} and len(result["batches"][0]["files"]) == 35
    assert any("may not be at fault" in request.prompt for request in asked(model, "author"))
    assert "new($A)" not in (project.root / "new.yml").read_text()
