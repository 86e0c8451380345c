"""Records the exit code of each command in a check, since the shell reports only the last one.

`set -e -o pipefail` would not do: it changes what `! a | b` means, fails `yes | a`, and ignores `a || true`.
"""

import re
import shlex
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ast_grep_py import SgNode, SgRoot

_HOUSEKEEPING = re.compile(
    r"(echo|printf|true|:|exit|set|trap|rm|mkdir|touch|cp|mv|ls|kill|wait|sleep|yes|tee|cat|head|tail)(\s|$)"
)
_QUERY = re.compile(r"(xargs( -\S+)* )?(test|[ef]?grep|rg|git grep|which|type|hash|command -v)\s")
_HANDLES_FAILURE = re.compile(
    r"\s*(\|\||;|\n)\s*(if\s+)?(\[\[?|test|\(\()\s*\"?\$\?|\s*&&\s*(exit [1-9]|false\b)"
)
"""What follows a command whose exit code the check tests itself, or which must fail."""
_OPERATOR = re.compile(r"[\s\\]*(\|\||&&|\||&|)")
_COMPOUND = ("program", "list", "pipeline", "subshell", "compound_statement", "redirected_statement")
_BODIES = ("if_statement", "elif_clause", "else_clause", "for_statement", "while_statement", "do_group")
_BLOCK_PREFIX = re.compile(r"(?<![^\s;&|(])(?:(?:!|time|-p)[ \t]+)+(?=(?:\{|if|for|while|until|case)\s)")
"""`!` or `time` before a block. The grammar misreads these, and takes the block's keywords for commands."""
_KEYWORDS = ("}", "then", "elif", "else", "fi", "do", "done", "esac")
_KILLED_BY_CLOSED_PIPE = 141
_READ_REST_OF_PIPE = "head -c 4194304 >/dev/null"
"""Lets the command before `| head` finish and give its real exit code. The limit ends an endless one."""


@dataclass(frozen=True)
class CheckStep:
    """One simple command within a check, such as `b` in `a && b`."""

    text: str
    start: int
    end: int
    before: str = ""
    """The text of the check on either side of it."""
    after: str = ""
    code: int | None = None
    """None if it did not run."""

    @property
    def operator(self) -> str:
        """Return what joins it to the next command: `|`, `

        `, `&&`, `&` or nothing.
        """
        return found[1] if (found := _OPERATOR.match(self.after)) else ""

    @property
    def reads_pipe(self) -> bool:
        return bool(re.search(r"(?<!\|)\|&?[\s\\]*\Z", self.before))

    @property
    def checks_something(self) -> bool:
        """Say whether its failure matters. That of `echo`, or of a `grep` used as a filter, does not."""
        is_condition = self.reads_pipe or self.operator in ("||", "&&")
        return not (_HOUSEKEEPING.match(self.text) or (_QUERY.match(self.text) and is_condition))

    @property
    def failed(self) -> bool:
        closed_pipe = self.operator == "|" and self.code == _KILLED_BY_CLOSED_PIPE
        return self.checks_something and bool(self.code) and not closed_pipe


def parse_steps(command: str) -> list[CheckStep]:
    """List a check's commands, apart from conditions, background jobs and most negated commands."""
    whole = [CheckStep(command.strip(), 0, len(command))]
    if not re.search(r"[;|&\n]", command):
        return whole
    negated = {prefix.end() for prefix in _BLOCK_PREFIX.finditer(command) if "!" in prefix[0]}
    root = SgRoot(_BLOCK_PREFIX.sub(lambda prefix: " " * len(prefix[0]), command), "bash").root()
    if root.find(kind="ERROR") or any(
        name.text() in _KEYWORDS for name in root.find_all(kind="command_name")
    ):
        return whole  # Rewriting a check that was misread would break it.
    spans = ((node.range().start.index, _find_end(node)) for node in _find_commands(root, negated))
    steps = (
        CheckStep(command[start:end], start, end, command[:start], command[end:]) for start, end in spans
    )
    return [step for step in steps if step.operator != "&" and not (step.text[0] == "!" and step.operator)]


def instrument(command: str, steps: Sequence[CheckStep]) -> str:
    """Rewrite a check so that each step logs its exit code, with the function from `define_recorder`."""
    for number, step in reversed(list(enumerate(steps))):
        if step.before or step.after:
            drain = _READ_REST_OF_PIPE if step.reads_pipe and step.text.split()[0] == "head" else ""
            recorded = f"{{ {step.text}; wf_bot_record {number} $? {drain}; }}"
            command = command[: step.start] + recorded + command[step.end :]
    return command


def define_recorder(log: Path) -> str:
    """Return a shell function that logs a step's number and exit code, and returns that code.

    The function runs any further arguments as a command.
    """
    return f'wf_bot_record() {{ echo "$1 $2" >>{shlex.quote(str(log))}; "${{@:3}}"; return "$2"; }}'


def read_codes(steps: Sequence[CheckStep], log: Path, exit_code: int | None) -> tuple[CheckStep, ...]:
    """Return the steps with their exit codes from the log. One that ran in a loop keeps its last failure."""
    codes: dict[int, int] = {}
    text = log.read_text(errors="replace") if log.is_file() and not log.is_symlink() else ""
    for number, code in re.findall(r"^(\d{1,6}) (\d{1,3})$", text, re.MULTILINE):
        codes[int(number)] = int(code) or codes.get(int(number), 0)
    if exit_code not in (None, *codes.values()):
        # A lone command records nothing, and neither does one that ends the shell, as under `set -e`.
        codes[max(codes, default=-1) + 1] = exit_code or 0
    return tuple(replace(step, code=codes.get(number)) for number, step in enumerate(steps))


def is_expected_to_fail(step: CheckStep, steps: Sequence[CheckStep]) -> bool:
    """Say whether the check is written to go on from this step's failure, as in `a || b` or `a | grep b`."""
    if _QUERY.match(step.text) or re.match(r"\s*\|&?\s*[ef]?grep\s+-\w*q", step.after):
        return True
    if _HANDLES_FAILURE.match(step.after):
        return True
    later = (other for other in steps if other.start > step.start)
    return step.operator == "||" and any(other.checks_something and other.code == 0 for other in later)


def _find_commands(node: SgNode, negated: Container[int]) -> Iterator[SgNode]:
    """Yield the commands whose failure counts. `negated` has the offsets of the blocks that follow a `!`."""
    if node.range().start.index in negated and node.kind() not in ("program", "list", "redirected_statement"):
        return
    children = node.children()
    kinds = [child.kind() for child in children]
    if node.kind() == "command":
        yield node
    elif node.kind() in ("negated_command", "pipeline") and node.text().startswith("!"):
        if _QUERY.match(node.text()[1:].lstrip()):  # `! grep` asserts that something is absent.
            yield node
    elif node.kind() in (*_COMPOUND, *_BODIES) and "heredoc_redirect" not in kinds:
        condition_end = next((kinds.index(kind) for kind in ("then", "do_group") if kind in kinds), 0)
        for child in children[condition_end:]:
            yield from _find_commands(child, negated)


def _find_end(command: SgNode) -> int:
    """Find where a command ends, including its redirections, which the grammar puts in an outer node."""
    end = command.range().end.index
    for outer in command.ancestors():
        if outer.kind() == "redirected_statement" and outer.children()[0].range().end.index == end:
            return outer.range().end.index
    return end
