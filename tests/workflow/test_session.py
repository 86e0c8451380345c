import asyncio
from contextlib import closing

from bot.core.data.usage import Usage
from bot.core.library import Library
from bot.core.settings.loading import load_config
from bot.git.locate import locate
from bot.git.repo import Repo
from bot.journal.runs import Runs
from bot.workflow.js.script import load_script
from bot.workflow.run import open_run
from bot.workflow.schedule.dispatch import run_workflow
from bot.workflow.session import open_session
from tests.fakes.model import delay


async def test_runs_in_one_session_share_its_slots_and_budget_but_not_their_journals(model, tmp_path):
    model.answer = lambda _: delay(0.02)
    script = tmp_path / "script.js"
    script.write_text("await parallel(args.map(prompt => () => agent(prompt)));")
    flags = dict(zip(model.flags[::2], model.flags[1::2], strict=True))
    shared = {"model": flags["--model"], "base_url": flags["--base-url"], "concurrency": 1, "budget": 10**6}

    async def work(session, name, prompts):
        (root := tmp_path / name).mkdir()
        with closing(Runs(None)) as runs, runs.start("run", {}) as journal:
            repo, config = Repo(locate(root)), load_config(root, {})
            async with open_run(session, repo, config, Library(root), journal, runs.memory) as run:
                await run_workflow(run, load_script(script), prompts)
            return [call.label for call in journal.calls()], journal.record.usage.tokens

    async with open_session(load_config(tmp_path, shared), Usage()) as session:
        one, two = await asyncio.gather(work(session, "one", ["a", "b"]), work(session, "two", ["c"]))

    assert (one[0], two[0]) == (["#1 a", "#2 b"], ["#1 c"])
    assert model.peak == 1
    assert 10**6 - session.budget.tokens_left == one[1] + two[1] > 0
