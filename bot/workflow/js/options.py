"""Parses the options of an agent() call. Whether its model, role and tools exist is checked when it runs."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, fields
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from bot.agent.limits import Limits
from bot.agent.policy import Restriction
from bot.core.data.conversation import Effort
from bot.core.data.sites import Site
from bot.core.text.wording import did_you_mean

MAX_STEP_ID = 128


class BadCall(Exception):
    """A script called agent() or workflow() with invalid arguments. The script may catch the error."""


@dataclass(frozen=True, slots=True)
class Verify:
    """The `verify` option of agent(). A field that is None is inherited from the `workingDir`, if any."""

    scope: tuple[str, ...] | None = None
    sites: tuple[Site, ...] | None = None
    widen: bool = False
    """The author may ask for files outside its scope."""
    split: bool = False
    """Each file that has sites becomes a change of its own."""


@dataclass(frozen=True, slots=True)
class AgentCall:
    """The prompt and validated options of one agent() call."""

    prompt: str
    step_id: str | None = None
    label: str | None = None
    phase: str | None = None
    """The phase that the call is attributed to."""
    schema: dict[str, Any] | None = None
    model: str | None = None
    effort: Effort | None = None
    agent_type: str | None = None
    isolation: str | None = None
    """Either "worktree" or "remote"."""
    working_dir: str | None = None
    stall_ms: float | None = None
    disallowed_tools: tuple[str, ...] = ()
    tools: tuple[str, ...] | None = None
    verify: Verify | None = None
    reviews: tuple[str, ...] | None = None
    """The ids of the changes to review."""
    alongside: tuple[str, ...] = ()
    """The ids of other changes, which the reviewer's files also hold."""
    policy: str | None = None
    limits: dict[str, int] = field(default_factory=dict)
    acceptance: bool = False
    """The result waits for a person to accept it."""
    ask_user: bool = False
    """The agent may wait for a message from a person."""
    node: str | None = None
    """The name by which a person answers this call."""
    shared: str = ""
    """The start of the prompt that other agents get too, after which a provider is asked to cache."""
    with_reads: bool = False
    """The agent is shown what earlier agents with its `step_id` read."""

    @property
    def restriction(self) -> Restriction:
        """The limits that the call puts on its agent's tools. A reviewer can only read."""
        return Restriction(self.tools, self.disallowed_tools, read_only=bool(self.reviews))


def parse_call(prompt: object, options: object, phase: str | None = None) -> AgentCall:
    """Parse agent()'s arguments, or raise BadCall. `phase` is used if the options name none."""
    if not isinstance(prompt, str) or not prompt.strip():
        raise BadCall("agent() needs a prompt: a string that is not empty.")
    call = AgentCall(prompt, **{"phase": phase, **_parse_options("agent", options, AGENT_OPTIONS)})
    if not prompt.startswith(call.shared):
        raise BadCall("agent({shared}) must be the text that the prompt starts with.")
    if call.isolation and call.working_dir:
        raise BadCall("agent() takes isolation or workingDir, not both.")
    if call.verify and not (call.isolation or call.working_dir):
        raise BadCall("agent({verify}) needs isolation: 'worktree' or a workingDir.")
    if call.reviews and (call.verify or call.schema is not None):
        raise BadCall("agent({reviews}) has an answer of its own, so it takes neither schema nor verify.")
    if call.with_reads and not call.step_id:
        raise BadCall("agent({withReads}) needs the stepId of the agents whose reads it gets.")
    if call.alongside and not call.reviews:
        raise BadCall("agent({alongside}) needs reviews.")
    if call.verify and call.schema is not None:
        raise BadCall("agent({verify}) resolves to a change, so it takes no schema.")
    return call


def check_workflow_options(options: object) -> None:
    """Raise BadCall unless `options` are valid for workflow()."""
    _parse_options("workflow", options, {"stepId": AGENT_OPTIONS["stepId"]})


Name = Annotated[str, Meta(pattern=r"\A\s*[^\s\x00][^\x00]*\Z")]
ToolName = Annotated[str, Meta(pattern=r"\A(?!\s)[^\x00]+(?<!\s)\Z")]
NAME = "a string that is not empty and holds no NUL"
TOOL_NAMES = "a list of tool names, none empty or with whitespace around it"


@dataclass(frozen=True, slots=True)
class _Option:
    """How one key of the options object becomes an attribute of AgentCall."""

    attribute: str
    shape: Any
    """The type that msgspec converts the value to."""
    expected: str
    """The shape in words, for the error message."""
    finish: Callable[[Any], object] = lambda value: value
    """Turns the converted value into the attribute, or raises ValueError."""

    def parse(self, value: object) -> object:
        return self.finish(_convert(value, self.shape, f"must be {self.expected}"))


class _GivenVerify(Struct):
    scope: Annotated[tuple[Name, ...], Meta(min_length=1)] | None = None
    sites: list[dict[str, Any]] | None = None
    widen: bool = False
    split: bool = False


class _GivenSite(Struct):
    path: Name
    line: int


class _GivenChange(Struct):
    id: Name


def _parse_options(function: str, options: object, known: Mapping[str, _Option]) -> dict[str, Any]:
    try:
        given = {} if options is None else _check_keys(_convert(options, dict, "must be an object"), known)
    except ValueError as problem:
        raise BadCall(f"{function}(): the options argument {problem}") from None
    parsed = {}
    for name, value in given.items():
        try:
            parsed[known[name].attribute] = known[name].parse(value)
        except ValueError as problem:
            raise BadCall(f"{function}({{{name}}}) {problem}") from None
    return parsed


def _convert(value: object, shape: Any, complaint: str) -> Any:
    """Convert with msgspec. Its errors name Python types and regexes, so only their location is kept."""
    try:
        return msgspec.convert(value, shape)
    except msgspec.ValidationError as error:
        place = re.search(r" - at `\$\.?(.+)`$", str(error))
        raise ValueError(f"{complaint}; see {place[1]}." if place else f"{complaint}.") from None


def _check_keys(given: dict[str, Any], keys: Collection[str]) -> dict[str, Any]:
    """Refuse unknown keys, and drop nulls, which count as left out."""
    for key in given:
        if key not in keys:
            advice = did_you_mean(key, keys) or f" It takes {', '.join(keys)}."
            raise ValueError(f"has an unknown key '{key}'.{advice}")
    return _drop_nulls(given)


def _drop_nulls(given: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in given.items() if value is not None}


def _check_tools(names: tuple[str, ...]) -> tuple[str, ...]:
    if not names:
        raise ValueError("must name at least one tool.")
    for name in names:
        if "*" in name or (name.startswith("mcp__") and not re.fullmatch("mcp__.+__.+", name)):
            raise ValueError(f"takes exact tool names, not a pattern such as '{name}'.")
        if name.lower() == "exec":
            raise ValueError("cannot name exec. List the tools that the agent may call.")
    return names


def _parse_verify(given: dict[str, Any]) -> Verify:
    verify = _convert(
        _check_keys(given, _GivenVerify.__struct_fields__),
        _GivenVerify,
        "takes scope (one or more paths or globs), sites (a list of {path, line}), "
        "and widen and split (true or false)",
    )
    return Verify(
        verify.scope, None if verify.sites is None else _parse_sites(verify.sites), verify.widen, verify.split
    )


def _parse_sites(entries: list[dict[str, Any]]) -> tuple[Site, ...]:
    seen: Counter[str] = Counter()
    sites = tuple(_parse_site(given, index, seen) for index, given in enumerate(entries))
    if len({site.id for site in sites}) < len(sites):
        raise ValueError("has two sites with the same id.")
    return sites


def _parse_site(given: dict[str, Any], index: int, seen: Counter[str]) -> Site:
    start = _convert(given, _GivenSite, f"needs a path and a whole line number in sites[{index}]")
    place = f"{start.path}:{start.line}"
    seen[place] += 1
    defaults = {"id": place if seen[place] == 1 else f"{place}:{seen[place]}", "end_line": start.line}
    try:
        site = msgspec.convert({**defaults, "text": "", **_drop_nulls(given)}, Site)
    except msgspec.ValidationError as problem:
        raise ValueError(f"cannot use sites[{index}]: {problem}.") from None
    if not 1 <= site.line <= site.end_line:
        raise ValueError(f"needs 1 <= line <= end_line in sites[{index}].")
    return site


def _parse_limits(given: dict[str, Any]) -> dict[str, int]:
    return {
        name: _convert(limit, Annotated[int, Meta(ge=1)], f"needs {name} to be a whole number above 0")
        for name, limit in _check_keys(given, [each.name for each in fields(Limits)]).items()
    }


AGENT_OPTIONS = {
    "stepId": _Option(
        "step_id",
        Annotated[Name, Meta(max_length=MAX_STEP_ID)],
        f"{NAME}, of at most {MAX_STEP_ID} characters",
    ),
    "label": _Option("label", str, "a string"),
    "phase": _Option("phase", Name, NAME, str.strip),
    "schema": _Option("schema", dict, "a JSON Schema object"),
    "model": _Option("model", Name, NAME),
    "effort": _Option("effort", str, "a string", Effort.parse),
    "agentType": _Option("agent_type", Name, NAME),
    "isolation": _Option("isolation", Literal["worktree", "remote"], "'worktree'"),
    "workingDir": _Option("working_dir", Name, NAME),
    "stallMs": _Option(
        "stall_ms", Annotated[float, Meta(ge=0)], "a number of milliseconds, or 0 for no watchdog"
    ),
    "disallowedTools": _Option("disallowed_tools", tuple[ToolName, ...], TOOL_NAMES),
    "tools": _Option("tools", tuple[ToolName, ...], TOOL_NAMES, _check_tools),
    "verify": _Option("verify", dict, "an object", _parse_verify),
    "reviews": _Option(
        "reviews",
        Annotated[list[_GivenChange], Meta(min_length=1)],
        "a list of one or more changes, as agent({verify}) gives them",
        lambda changes: tuple(dict.fromkeys(change.id for change in changes)),
    ),
    "alongside": _Option(
        "alongside",
        list[_GivenChange],
        "a list of changes, as agent({verify}) gives them",
        lambda changes: tuple(dict.fromkeys(change.id for change in changes)),
    ),
    "policy": _Option("policy", Name, NAME),
    "limits": _Option("limits", dict, "an object", _parse_limits),
    "acceptance": _Option("acceptance", Literal["manual"], "'manual' or left out", bool),
    "withReads": _Option("with_reads", bool, "true or false"),
    "askUser": _Option("ask_user", bool, "true or false"),
    "node": _Option("node", Name, NAME),
    "shared": _Option("shared", str, "a string"),
}
