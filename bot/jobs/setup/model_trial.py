"""Takes a model through what every run needs of it: a tool call, a second turn, a long prompt, the cache."""

from collections.abc import Sequence
from dataclasses import dataclass

from bot.core.data.conversation import Conversation, Effort, Prompt, Reply, ToolResult, ToolSpec
from bot.core.data.usage import Usage
from bot.core.errors import AgentFailed
from bot.core.text.terminal import format_cache_share, format_usage
from bot.models.names import ModelName
from bot.workflow.run import Run

PING = ToolSpec(
    "ping",
    "Tells the caller that tools work.",
    {"type": "object", "properties": {"word": {"type": "string"}}, "required": ["word"]},
)
FILLER = "one two three four five six seven eight nine ten\n" * 900
"""About as long as a small review, and longer than any provider needs for its cache."""


@dataclass(frozen=True)
class ModelTrial:
    """How a model that works at all did."""

    summary: str
    as_expected: bool
    """False if runs would cost more than they should."""


async def try_model(run: Run, model: ModelName) -> ModelTrial:
    """Make four paid requests. Raises AgentFailed or Stopped if the model cannot do a run's work."""
    models, ping = run.session.models, run.library.prompt("ping")

    async def ask(step: str, conversation: Conversation) -> Reply:
        try:
            # With an effort the model reasons, so the second turn also has to carry that reasoning back.
            return await models.reply(
                model, conversation, effort=Effort.LOW, stall_seconds=run.config.stall_seconds
            )
        except AgentFailed as error:
            raise AgentFailed(f"{step} failed: {error}") from None

    conversation = Conversation(tools=[PING], messages=[Prompt(ping)])
    first = await ask("The first request", conversation)
    if not any(call.name == PING.name for call in first.calls):
        raise AgentFailed(
            f"{model} answered, but did not call the tool that it was given. Choose a model that can "
            "call tools, and on a local server turn tool calling on."
        )
    conversation.messages += [first, *(ToolResult(call.id, "pong") for call in first.calls)]
    replies = [first, await ask("The turn after a tool call", conversation)]
    shared = run.library.prompt("ping-long", filler=FILLER)
    for number in 1, 2:
        prompt = Prompt(f"{shared}\n\nRequest {number}. {ping}", len(shared))
        replies.append(await ask("A long prompt", Conversation(tools=[PING], messages=[prompt])))
    return _summarize(run, model, replies)


def _summarize(run: Run, model: ModelName, replies: Sequence[Reply]) -> ModelTrial:
    models, last = run.session.models, replies[-1].usage
    problems = []
    if not last.cache_read_tokens and models.is_billed(model):
        problems.append("It read nothing from the cache, so runs may cost several times as much.")
    if run.config.flex and not models.uses_flex(model):
        problems.append("It has no flex tier, so --flex saves nothing.")
    repeated = f", then again with {format_cache_share(last)}" if last.cache_read_tokens else ""
    spent = format_usage(sum((reply.usage for reply in replies), Usage()))
    summary = (
        f"{model} called a tool, took its result and read {last.input_tokens:,} tokens{repeated} ({spent})"
    )
    return ModelTrial(f"{summary}. {' '.join(problems)}" if problems else summary, not problems)
