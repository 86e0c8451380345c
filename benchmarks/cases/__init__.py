"""Each case takes a Bench, checks that the work was done, and yields rows."""

from functools import partial

from benchmarks.cases import (
    agents,
    billing,
    differential,
    growth,
    others,
    scouting,
    shapes,
    starts,
    sweeps,
    tokens,
)

CASES = {
    "one-agent": agents.one_agent,
    "many-agents": agents.many_agents,
    "worktrees": agents.worktrees,
    "tokens": tokens.botocore,
    "billed": billing.billed,
    "floor": sweeps.floor,
    "resume": agents.resume,
    "scout": scouting.rare_call,
    "rules": sweeps.by_rule,
    "rules-big": sweeps.big_beside_ast_grep,
    "rules-generated": sweeps.generated_beside_ast_grep,
    "python-sites": partial(differential.compare, differential.PYTHON),
    "typescript-sites": partial(differential.compare, differential.SCRIPT),
    "go-sites": partial(differential.compare, differential.GO),
    "start": starts.quick_commands,
    "review": growth.review,
    "hunks": growth.hunks,
    "audit": growth.audit,
    "migrate": growth.learned,
    "owners": shapes.owners,
    "long-file": shapes.long_file,
    "patterns": shapes.patterns,
    "publish": growth.publish,
    "graph": growth.graph,
    "live-view": growth.live_view,
    "searches": growth.searches,
    "init": growth.setup,
    "others": others.commands,
    "install": growth.install,
}
