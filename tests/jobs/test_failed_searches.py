"""Nothing is "no sites", and no site is done, unless the search worked."""

from tests.crew import Crew, modules, statuses
from tests.jobs.sweeps import PYTHON, local_branches


def test_a_crashed_lister_and_a_csv_are_refused(project, wf, model):
    project.commit(modules("a") | {"list.csv": "file,line\na.py,1\n"})

    crashed = wf.json("migrate", "Fix", "--sites-from", f"{PYTHON} -m not_installed", *model.flags, code=2)
    unread = wf.json("migrate", "Fix", "--sites", "list.csv", *model.flags, code=2)

    assert "No module named not_installed" in crashed["error"]
    assert "a.py,1" in unread["error"]


def test_a_lister_that_crashes_on_the_result_publishes_nothing(project, wf, model):
    project.commit(modules("a"))
    model.answer = Crew()
    lister = f"grep -Hn old a.py || {PYTHON} -m not_installed"

    result = wf.json("migrate", "Call new", "--sites-from", lister, *model.flags, code=1)

    assert "No module named" in result["error"]
    assert local_branches(project) == []


def test_a_list_from_a_subfolder_names_that_folders_files(project, wf, model):
    project.commit(modules("a", "web/a"))
    model.answer = Crew()

    result = wf.json("migrate", "Call new", "--sites-from", "cd web && grep -Hn old a.py", *model.flags)

    assert statuses(result) == {"web/a.py:1": "migrated"}
