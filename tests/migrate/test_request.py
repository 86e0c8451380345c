import pytest

from bot.migrate.request import slug


@pytest.mark.parametrize(
    ("goal", "name"),
    [
        ("Replace the standard library's datetime.utcnow() with aware datetimes", "replace-datetime-utcnow"),
        ("Rewrite self.assertEqual($A, $B) as assert $A == $B", "rewrite-self-assertequal"),
        ("Add a licence header to the top of each source file", "add-licence-header-top-each-source"),
        ("Raise errors through `exc`. Keep the `from e` clauses.", "raise-errors-through-exc"),
        ("$A", "migration"),
        ("時刻", "migration"),
    ],
)
def test_a_long_goal_is_named_for_its_verb_and_its_code(goal, name):
    assert slug(goal).rpartition("-")[0] == name
    assert slug(slug(goal)) == slug(goal)


def test_goals_that_differ_only_in_operators_do_not_share_a_pull_request():
    assert slug("Rewrite $A == $B as $A === $B") != slug("Rewrite $A != $B as $A !== $B")
