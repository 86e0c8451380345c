from benchmarks.crew import Crew, Migration, role_of
from tests.commands import WfBot
from tests.crew import done, statuses
from tests.fakes.model import output

FILES = {
    "a.py": "import yaml\n\nvalue = yaml.load(1)\n",
    "b.py": "import yaml as y\n\nvalue = y.load(2)\n",
}
NARROW = {"langs": ["python"], "patterns": ["yaml.load($A)"], "clues": r"\bload\b"}
WIDE = NARROW | {"patterns": ["$X.load($A)"]}
GOAL = ("migrate", "Load safely")


def crew_with(planner):
    crew = Crew(Migration("", "", "", lambda code: (".load(", ".safe_load(")))
    crew.planner = planner
    return crew


def attentive(request):
    return output(WIDE if "b.py:3: value = y.load(2)" in request.prompt else NARROW)


def planners(model):
    return [request for request in model.requests if role_of(request) == "planner"]


def test_the_planner_is_shown_what_it_missed_and_the_plan_shows_its_search(project, wf, model):
    project.commit(FILES | {"yarn.lock": "load@1:\n"})
    model.answer = crew_with(attentive)

    ran = wf(*GOAL, *model.flags, "--json")

    assert statuses(ran.json) == {"a.py:3": "migrated", "b.py:3": "migrated"}
    assert "--lang python --pattern '$X.load($A)'" in ran.err
    assert "yaml.load(_): 1 site in 1 file" in planners(model)[1].prompt
    assert "yarn.lock:1" not in planners(model)[1].prompt
    assert not {"edit", "write_file", "run_shell_command"} & set(planners(model)[0].tools)


def test_the_sites_gate_goes_by_the_planners_patterns(project, wf, model):
    project.commit({"a.py": FILES["a.py"]})
    model.answer = crew = crew_with(attentive)
    crew.migration = Migration("", "", "", lambda code: ("load(1)", "load(3)"))
    author = crew.author
    crew.author = lambda request: author(request) if request.turn == 1 else done()

    assert "still matches" in wf.json(*GOAL, *model.flags, code=1)["sites"][0]["reason"]


def test_a_resume_and_a_later_run_search_as_the_first_did(project, wf, model):
    project.commit(FILES)
    model.answer = crew_with(attentive)
    first = wf.json(*GOAL, *model.flags)
    asked = len(planners(model))

    assert wf.json("migrate", "--resume", "last")["usage"]["requests"] == 0
    assert f"Following the plan of run {first['run_id']}" in wf(*GOAL, *model.flags).err
    assert len(planners(model)) == asked


def test_a_dry_run_pays_only_the_planner_and_can_save_its_search(project, wf, model):
    project.commit(FILES)
    model.answer = crew_with(attentive)

    ran = wf(*GOAL, "--dry-run", "--save-recipe", "safe.yml", *model.flags)

    assert planners(model) == model.requests and "this dry run spent: 3 requests" in ran.out
    assert "2 sites in 2 files" in wf("migrate", "--recipe", "safe.yml", "--dry-run").out


def test_a_planner_that_writes_no_valid_search_fails_the_run_after_a_few_rounds(project, wf, model):
    project.commit(FILES)
    model.answer = crew_with(lambda _: output(NARROW | {"patterns": ["yaml.load($A"]}))

    assert "yaml.load($A" in wf.json(*GOAL, *model.flags, code=1)["error"]
    assert len(model.requests) == 4 and "cannot be used" in model.requests[1].prompt


def test_a_goal_alone_needs_a_model(project, wf):
    project.commit(FILES)

    assert "--pattern" in wf.json(*GOAL, code=2)["error"]


def test_a_check_that_fails_on_the_base_is_refused_before_the_planner_is_paid(project, wf, model):
    project.commit(FILES)
    model.answer = crew_with(attentive)

    assert "false" in wf.json(*GOAL, "--check", "false", *model.flags, code=2)["error"]
    assert not model.requests


def test_a_fresh_clone_searches_as_the_pull_request_did_and_pays_nothing(
    project, wf, model, github, tmp_path
):
    project.commit(FILES)
    github.host(project)
    model.answer = crew_with(attentive)
    first = wf.json(*GOAL, "--pr", *model.flags)
    project.git("clone", "--quiet", github.bare, tmp_path / "fresh")
    fresh = WfBot(tmp_path / "fresh")

    again = fresh.json(*GOAL, "--pr", *model.flags)
    asked = len(planners(model))
    fresh.json("migrate", "Load anew", "--name", "load-safely", "--pr", "--dry-run", *model.flags)

    assert (statuses(again), again["usage"]["requests"]) == (statuses(first), 0)
    assert len(planners(model)) > asked


def test_a_correction_needs_only_the_fields_that_change(project, wf, model):
    project.commit(FILES)
    answers = iter([NARROW | {"decisions": ["Keep the alias."]}, {"patterns": WIDE["patterns"]}, {}])
    model.answer = crew_with(lambda _: output(next(answers)))

    result = wf.json(*GOAL, "--dry-run", *model.flags)

    assert (len(result["sites"]), result["plan"]["decisions"]) == (2, ["Keep the alias."])


def test_a_search_reaches_a_manifest_and_keeps_to_its_folder(project, wf, model):
    project.commit({"api/pom.xml": "<a>junit</a>\n", "api/A.java": "// junit\n", "cli/B.java": "// junit\n"})
    model.answer = crew_with(lambda _: output({"langs": ["java"], "grep": ["junit"], "paths": ["api/"]}))

    assert list(statuses(wf.json(*GOAL, "--dry-run", *model.flags))) == ["api/A.java:1", "api/pom.xml:1"]


def test_a_guide_reaches_the_planner_the_authors_and_the_reviewers(project, wf, model, tmp_path):
    project.commit(FILES)
    guide = tmp_path / "guide.md"
    guide.write_bytes(b"\xef\xbb\xbf# Version 6\r\nUse safe_load.\r\n")
    model.answer = crew_with(lambda _: output({"decisions": ["Keep the alias."]}))

    result = wf.json(*GOAL, "--pattern", "$X.load($A)", "--guide", guide, *model.flags)

    asked = [request for request in model.requests if role_of(request) != "other"]
    assert set(statuses(result).values()) == {"migrated"} and len(planners(model)) == 1
    assert {role_of(request) for request in asked} == {"planner", "author", "reviewer"}
    assert all("<guide>\n# Version 6\nUse safe_load.\n</guide>" in request.prompt for request in asked)
    assert all("Keep the alias." in request.prompt for request in asked[1:])


def test_of_a_long_guide_authors_get_the_lines_that_the_planner_picks(project, wf, model, tmp_path):
    project.commit(FILES)
    guide = tmp_path / "guide.md"
    guide.write_text("Old news.\n" * 2000 + "Use safe_load.\n")
    answers = iter([{}, {"guide_lines": [[2001, 2001]]}])
    model.answer = crew_with(lambda _: output(next(answers)))

    wf.json(*GOAL, "--pattern", "$X.load($A)", "--guide", guide, *model.flags)

    author = next(request for request in model.requests if role_of(request) == "author")
    assert "2001 Use safe_load." in planners(model)[0].prompt
    assert "Use safe_load." in author.prompt and "Old news." not in author.prompt
    assert "Cannot read" in wf.json(*GOAL, "--guide", "absent.md", *model.flags, code=2)["error"]


def test_the_planner_hears_of_skipped_files_and_of_no_clues_that_it_did_not_give(project, wf, model):
    sphinx = "# Not all values are present in this\n# autogenerated file.\n"
    project.commit({"conf.py": sphinx + FILES["a.py"], "made.py": "# @generated\n" + FILES["a.py"]})
    model.answer = crew_with(lambda _: output(NARROW | {"clues": ""}))

    result = wf.json(*GOAL, "--dry-run", *model.flags)

    assert list(statuses(result)) == ["conf.py:5"]
    assert "made.py (generated)" in planners(model)[1].prompt and "(none)" not in planners(model)[1].prompt
