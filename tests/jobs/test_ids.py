"""Agents name sites and changes by id, which the engine checks in place of the output's schema."""

from tests.crew import MIGRATE, Crew, asked, change_ids, done, modules, site_ids, statuses, verdicts
from tests.fakes.model import output, turns


def test_agents_of_one_role_get_the_same_tools_and_an_unknown_id_goes_back(project, wf, model):
    project.commit(modules("a", "b"))

    def one_too_many(request):
        ids = [*change_ids(request), "made-up"]
        return output({"verdicts": [{"change": each, "reason": "Fine.", "approved": True} for each in ids]})

    author = turns(done([("c.py:9", "Not mine.")]), lambda r: done([(site_ids(r)[0], "Another function.")]))
    model.answer = Crew(author, turns(one_too_many, verdicts))

    result = wf.json(*MIGRATE, *model.flags)

    assert statuses(result) == {"a.py:1": "left", "b.py:1": "left"}
    for role, unknown in [("author", "c.py:9"), ("reviewer", "made-up")]:
        requests = asked(model, role)
        assert len({repr((each.system, each.tool_schemas)) for each in requests}) == 1
        assert all(f"were given: {unknown}." in each.last for each in requests if each.turn == 2)
