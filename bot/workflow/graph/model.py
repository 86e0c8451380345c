"""A graph as its YAML file gives it."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, fields, replace
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

from bot.core.documents import Document, build_schema
from bot.core.serial import dump_json
from bot.core.settings.config import Count

Text = Annotated[str, Meta(min_length=1)]
Keys = tuple[str | int, ...]
Problem = tuple[Keys, str]
"""The keys that lead to a place in the YAML file, and a message about it."""


@dataclass(frozen=True)
class NodeLimits:
    max_turns: Count | None = None
    """Requests to the model."""
    max_tokens: Count | None = None
    """Input plus output tokens."""
    max_tool_calls: Count | None = None
    """Tool calls."""
    max_wall_time_ms: Count | None = None
    """Milliseconds of work."""


@dataclass(frozen=True)
class NodeVerify:
    """Makes the node's output a change that passed the gates and checks."""

    scope: tuple[Text, ...] | None = None
    """The paths or globs that it may change."""
    scope_from: Text | None = None
    """A reference to more of them, such as `item`."""
    sites: tuple[dict[str, Any], ...] | None = None
    """The sites that it must account for."""
    widen: bool = False
    """It may ask for files outside its scope."""


class FanOut(msgspec.Struct, frozen=True):
    """Runs the node once for each item of a list."""

    source: Text = msgspec.field(name="from")
    """A reference to the list, such as `NODE.FIELD`."""
    max_items: Count
    """The most items that the list may have."""


@dataclass(frozen=True)
class Node:
    """One role doing one bounded step."""

    prompt: Text
    """What the agent is to do."""
    needs: tuple[Text, ...] = ()
    """The nodes that must end first. Their outputs follow the prompt."""
    for_each: FanOut | None = None
    """Runs the node once for each item of a list."""
    context: tuple[Text, ...] = ()
    """What else it sees, such as `args.focus`. `NODE.FIELD` takes the place of that node's whole output."""
    optional: bool = False
    """If its agent fails, it gives null and what needs it goes on."""
    role: Text | None = None
    """The role that it plays."""
    agent_type: Text | None = None
    """Another name for `role`."""
    policy: Text | None = None
    """The tool policy that narrows it."""
    limits: NodeLimits = NodeLimits()
    """What it may use at most."""
    acceptance: Literal["manual", "auto"] = "auto"
    """With `manual`, its result waits for a person to accept it."""
    ask_user: bool = False
    """It may wait for a message from a person."""
    schema: dict[str, Any] | None = None
    """A JSON Schema for its output."""
    model: Text | None = None
    """Another model for it, as NAME or PROVIDER:NAME."""
    effort: Text | None = None
    """How hard the model thinks: low, medium, high, xhigh or max."""
    tools: tuple[Text, ...] | None = None
    """The only tools that it gets."""
    disallowed_tools: tuple[Text, ...] | None = None
    """Tools that it does not get."""
    isolation: Literal["worktree"] | None = None
    """With `worktree`, it works in a tree of its own."""
    working_dir: Text | None = None
    """A linked worktree, or the node (or `item`) whose change it goes on with."""
    verify: NodeVerify | None = None
    """Makes its output a change that passed the gates and checks."""
    reviews: tuple[Text, ...] | None = None
    """The nodes (or `item`) whose changes it judges."""
    label: Text | None = None
    """Its name in progress and reports."""
    phase: Text | None = None
    """The phase that it is shown under."""
    step_id: Text | None = None
    """An id for the call, as in `agent()`."""
    stall_ms: Annotated[float, Meta(ge=0)] | None = None
    """How long the provider may stay silent before the request is sent again."""


@dataclass(frozen=True)
class Graph:
    """A wf-bot workflow, as nodes and what each needs."""

    nodes: Annotated[dict[str, Node], Meta(min_length=1)]
    """The nodes, by name."""
    name: Text | None = None
    """The workflow's name."""
    description: str = ""
    """A line about what it does."""
    when_to_use: str | None = None
    """Lets `wf-bot ask` pick it for a request that does not name it."""
    args: dict[str, dict[str, Any]] | None = None
    """A JSON Schema for each. One without a `default` is required."""
    policy: Text | None = None
    """For the nodes that name none."""
    limits: NodeLimits = NodeLimits()
    """Each holds for the nodes that do not give their own."""


SCHEMA = build_schema(Graph)


def parse_graph(document: Document) -> Graph:
    """Build a Graph from the document's valid values.

    Invalid values are left out so that the rest can be checked too. `document.problems(SCHEMA)` reports
    them.
    """
    data = _as_dict(document.normalize_keys(SCHEMA))
    nodes = {
        str(name): replace(Node("(missing)"), **_convert_valid_fields(node, Node))
        for name, node in _as_dict(data.pop("nodes", None)).items()
    }
    return Graph(nodes, **_convert_valid_fields(data, Graph))


def find_misread_names(document: Document) -> Iterator[Problem]:
    """Yield a problem for each node name that YAML read as a boolean or null."""
    for name in _as_dict(_as_dict(document.normalize_keys(SCHEMA)).get("nodes")):
        if isinstance(name, bool) or name is None:
            yield (
                ("nodes",),
                "YAML reads a name such as on, no or null as a value. Put the node's name in quotes.",
            )


def _as_dict(value: object) -> dict[Any, Any]:
    return dict(value) if isinstance(value, dict) else {}


def _convert_valid_fields(data: object, type_: Any) -> dict[str, Any]:
    """Convert the entries of `data` to the field types of a dataclass, skipping those that do not fit."""
    given, valid = _as_dict(data), {}
    for each in fields(type_):
        if each.name in given:
            with suppress(msgspec.ValidationError, TypeError):
                # YAML has dates, and keys that are numbers. A script gets JSON.
                value = json.loads(dump_json(given[each.name]))
                valid[each.name] = msgspec.convert(value, each.type, strict=False)
    return valid
