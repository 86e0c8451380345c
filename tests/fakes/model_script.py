"""What a test sees of a model request, and the answers it can give. None of it depends on the wire format."""

import hashlib
import json
from dataclasses import dataclass, field, replace
from itertools import takewhile


class Invalid(Exception):
    """The real API would refuse this request."""


def need(condition, message):
    if not condition:
        raise Invalid(message)


def signature(text):
    return hashlib.sha256(text.encode()).hexdigest()


@dataclass(frozen=True)
class Call:
    name: str
    arguments: str


@dataclass(frozen=True)
class Part:
    """One piece of the conversation so far."""

    kind: str  # user, assistant, call or result
    text: str  # for a call, its arguments
    id: str = ""
    name: str = ""
    failed: bool = False


@dataclass
class Request:
    wire: str  # chat, responses, messages, converse or gemini
    body: dict = field(repr=False)
    system: str
    parts: list[Part]
    tool_schemas: dict[str, dict] = field(repr=False)
    effort: str | None
    size: int = 0
    path: str = ""
    headers: dict[str, str] = field(default_factory=dict, repr=False)

    @property
    def model(self):
        return self.body["model"]

    @property
    def tools(self):
        return list(self.tool_schemas)

    @property
    def schema(self):
        return self.tool_schemas.get("structured_output")

    @property
    def prompt(self):
        """The first user text."""
        return next(part.text for part in self.parts if part.kind == "user")

    @property
    def results(self):
        """The tool results that came since the model last spoke."""
        return [part.text for part in self._new_parts() if part.kind == "result"]

    @property
    def last(self):
        """Everything that came since the model last spoke, user text and tool results alike."""
        return "\n".join(part.text for part in self._new_parts())

    @property
    def turn(self):
        """1 for an agent's first request, 2 for its second, and so on."""
        spoke = [part.kind in ("assistant", "call") for part in self.parts]
        return 1 + sum(now and not before for before, now in zip([False, *spoke], spoke, strict=False))

    @property
    def text(self):
        """All that the model was told or has said."""
        return "\n".join([self.system, *(part.text for part in self.parts)])

    def _new_parts(self):
        return list(takewhile(lambda part: part.kind in ("user", "result"), reversed(self.parts)))[::-1]


@dataclass(frozen=True)
class Answer:
    text: str = ""
    calls: tuple[Call, ...] = ()
    thinking: str = ""
    ending: str = "complete"  # or token_limit, refusal
    tokens: tuple[int, int] | None = None
    """Input and output, in place of a quarter of the bytes."""
    cached_tokens: int = 0
    cache_write_tokens: int = 0
    delay: float = 0
    drip: float = 0
    """Seconds between events."""
    breaks: str | None = None  # cut, unfinished, hang or error, in the middle of the stream


@dataclass(frozen=True)
class Failure:
    """An HTTP error, which each wire format words as its provider does."""

    status: int
    message: str | None = None
    cause: str | None = None  # quota, context or in_flight
    headers: dict[str, str] = field(default_factory=dict)
    delay: float = 0


@dataclass(frozen=True)
class Silence:
    """No response at all."""

    hangs: bool
    delay: float = 0


def as_answer(value):
    """A string stands for `say`, and a list for its answers in one reply."""
    if isinstance(value, str):
        return say(value)
    if isinstance(value, list | tuple):
        answers = [as_answer(item) for item in value]
        return Answer(
            text="".join(answer.text for answer in answers),
            calls=tuple(made for answer in answers for made in answer.calls),
            thinking="".join(answer.thinking for answer in answers),
        )
    if not isinstance(value, Answer | Failure | Silence):
        raise TypeError(f"not an answer: {value!r}")
    return value


def say(text):
    return Answer(text=text)


def think(text):
    """Signed or encrypted reasoning, which must come back unaltered."""
    return Answer(thinking=text)


def call(name, /, **arguments):
    return Answer(calls=(Call(name, json.dumps(arguments)),))


def output(value):
    return Answer(calls=(Call("structured_output", json.dumps(value)),))


def turns(*answers):
    """A script that gives each agent these answers in order, and then the last one again."""

    def answer(request):
        chosen = answers[min(request.turn, len(answers)) - 1]
        return chosen(request) if callable(chosen) else chosen

    return answer


def costing(input_tokens, output_tokens, answer="ok", cached=0):
    return replace(as_answer(answer), tokens=(input_tokens, output_tokens), cached_tokens=cached)


def delay(seconds, answer="ok"):
    return replace(as_answer(answer), delay=seconds)


def drip(seconds, answer="ok"):
    return replace(as_answer(answer), drip=seconds)


def malformed(name, arguments='{"file_path": "a.py", '):
    return Answer(calls=(Call(name, arguments),))


def token_limit(answer="This reply stops in the mid"):
    return replace(as_answer(answer), ending="token_limit")


def refusal(text="I can't help with that."):
    return Answer(text=text, ending="refusal")


def cut(answer="half a reply", *, cleanly=False):
    """The stream stops early: the connection drops, or, `cleanly`, the HTTP body ends as if all were well."""
    return replace(as_answer(answer), breaks="unfinished" if cleanly else "cut")


def stream_error(answer="half a reply"):
    return replace(as_answer(answer), breaks="error")


def hang(after=None):
    """Nothing until the client leaves: no first byte, or only the start of the answer `after`."""
    return Silence(hangs=True) if after is None else replace(as_answer(after), breaks="hang")


def disconnect():
    return Silence(hangs=False)


def status(code, message=None, **headers):
    """For example `status(429, retry_after=2)`."""
    return Failure(code, message, headers={k.replace("_", "-"): str(v) for k, v in headers.items()})


def context_full():
    return Failure(400, cause="context")


def quota_exhausted():
    return Failure(429, cause="quota")


def too_much_in_flight():
    """OpenRouter's answer while the requests in flight could cost more than the account's credit."""
    return Failure(402, "This request would exceed your available credits.", cause="in_flight")
