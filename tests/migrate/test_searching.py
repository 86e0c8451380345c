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


def crew_with(scout):
    crew = Crew(Migration("", "", "", lambda code: (".load(", ".safe_load(")))
    crew.scout = scout
    return crew


def attentive(request):
    return output(WIDE if "b.py:3: value = y.load(2)" in request.prompt else NARROW)


def scouts(model):
    return [request for request in model.requests if role_of(request) == "scout"]


def test_the_scout_is_shown_what_it_missed_and_the_plan_shows_its_search(project, wf, model):
    project.commit(FILES)
    model.answer = crew_with(attentive)

    ran = wf(*GOAL, *model.flags, "--json")

    assert statuses(ran.json) == {"a.py:3": "migrated", "b.py:3": "migrated"}
    assert "--lang python --pattern '$X.load($A)'" in ran.err
    assert "yaml.load(_): 1 site in 1 file" in scouts(model)[1].prompt
    assert not {"edit", "write_file", "run_shell_command"} & set(scouts(model)[0].tools)


def test_the_sites_gate_goes_by_the_scouts_patterns(project, wf, model):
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
    asked = len(scouts(model))

    assert wf.json("migrate", "--resume", "last")["usage"]["requests"] == 0
    assert f"Searching as run {first['run_id']} did" in wf(*GOAL, *model.flags).err
    assert len(scouts(model)) == asked


def test_a_dry_run_pays_only_the_scout_and_can_save_its_search(project, wf, model):
    project.commit(FILES)
    model.answer = crew_with(attentive)

    ran = wf(*GOAL, "--dry-run", "--save-recipe", "safe.yml", *model.flags)

    assert scouts(model) == model.requests and "this dry run spent: 3 requests" in ran.out
    assert "2 sites in 2 files" in wf("migrate", "--recipe", "safe.yml", "--dry-run").out


def test_a_scout_that_writes_no_valid_search_fails_the_run_after_a_few_rounds(project, wf, model):
    project.commit(FILES)
    model.answer = crew_with(lambda _: output(NARROW | {"patterns": ["yaml.load($A"]}))

    assert "yaml.load($A" in wf.json(*GOAL, *model.flags, code=1)["error"]
    assert len(model.requests) == 4 and "cannot be used" in model.requests[1].prompt


def test_a_goal_alone_needs_a_model(project, wf):
    project.commit(FILES)

    assert "--pattern" in wf.json(*GOAL, code=2)["error"]


def test_a_check_that_fails_on_the_base_is_refused_before_the_scout_is_paid(project, wf, model):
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
    asked = len(scouts(model))
    fresh.json("migrate", "Load anew", "--name", "load-safely", "--pr", *model.flags)

    assert (statuses(again), again["usage"]["requests"]) == (statuses(first), 0)
    assert len(scouts(model)) > asked
