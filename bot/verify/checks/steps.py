"""Records the exit code of each command in a check, since the shell reports only the last one.

`set -e -o pipefail` would not do: it changes what `! a | b` means, fails `yes | a`, and ignores `a || true`.
"""

import re
import shlex
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from pathlib import Path

from ast_grep_py import SgNode, SgRoot

from bot.verify.checks.nested_shells import CheckOffset, ShellScript

_SEVERAL = re.compile(r"[;|&\n`]|[$<>]\(")
"""Only a check with one of these can have several commands."""
_CHECK_START = CheckOffset(0)
_HOUSEKEEPING = re.compile(
    r"(echo|printf|true|:|exit|set|trap|rm|mkdir|touch|cp|mv|ls|kill|wait|sleep|yes|tee|cat|head|tail)(\s|$)"
)
_QUERY = re.compile(r"(xargs( -\S+)* )?(test|[ef]?grep|rg|git grep|which|type|hash|command -v)\s")
_HANDLES_FAILURE = re.compile(
    r"\s*(\|\||;|\n)\s*(if\s+)?(\[\[?|test|\(\()\s*\"?\$\?|\s*&&\s*(exit [1-9]|false\b)"
)
"""What follows a command whose exit code the check tests itself, or which must fail."""
_OPERATOR = re.compile(r"[\s\\]*(\|\||&&|\||&|)")
_COMPOUND = ("list", "pipeline", "subshell", "compound_statement", "redirected_statement")
_BRANCHES = ("if_statement", "elif_clause", "else_clause", "case_statement", "case_item")
_LOOPS = ("for_statement", "while_statement", "do_group")
_BLOCK_PREFIX = re.compile(r"(?<![^\s;&|(])(?:(?:!|time|-p)[ \t]+)+(?=(?:\{|if|for|while|until|case)\s)")
"""`!` or `time` before a block. The grammar misreads these, and takes the block's keywords for commands."""
_KEYWORDS = ("}", "then", "elif", "else", "fi", "do", "done", "esac")
_SUBSTITUTIONS = ("command_substitution", "process_substitution")
_CANNOT_RUN = (126, 127)
_KILLED_BY_CLOSED_PIPE = 141
_READ_REST_OF_PIPE = "head -c 4194304 >/dev/null"
"""Lets the command before `| head` finish and give its real exit code. The limit ends an endless one."""


class Substitution(Enum):
    """What a check does with a `$(…)`, a pair of backticks or a `<(…)`."""

    USED = auto()
    COMPARED = auto()
    """Its output is tested, as in `[ "$(a)" = b ]`."""
    GUARDED = auto()
    """Its exit code is tested, as in `x=$(a) || x=b`."""


@dataclass(frozen=True)
class CheckStep:
    """One simple command within a check, such as `b` in `a && b`."""

    text: str
    start: CheckOffset
    end: CheckOffset
    before: str = ""
    """The text of its script on either side of it."""
    after: str = ""
    substitution: Substitution | None = None
    """The innermost substitution that it is in."""
    shell: "CheckStep | None" = None
    """The step, such as `sh -c '…'`, whose script it is in."""
    script_start: CheckOffset = _CHECK_START
    code: int | None = None
    """None if it did not run."""

    @property
    def is_nested(self) -> bool:
        return bool(self.substitution or self.shell)

    @property
    def operator(self) -> str:
        """Return what joins it to the next command: `|`, `||`, `&&`, `&` or nothing."""
        return found[1] if (found := _OPERATOR.match(self.after)) else ""

    @property
    def reads_pipe(self) -> bool:
        return bool(re.search(r"(?<!\|)\|&?[\s\\]*\Z", self.before))

    @property
    def checks_something(self) -> bool:
        """Say whether its failure matters. That of `echo`, or of a `grep` used as a filter, does not."""
        is_condition = self.reads_pipe or self.substitution or self.operator in ("||", "&&")
        return not (_HOUSEKEEPING.match(self.text) or (_QUERY.match(self.text) and is_condition))

    @property
    def failed(self) -> bool:
        closed_pipe = (self.operator == "|" or self.substitution) and self.code == _KILLED_BY_CLOSED_PIPE
        return self.checks_something and bool(self.code) and not closed_pipe


def parse_steps(command: str) -> list[CheckStep]:
    """List a check's commands, apart from conditions, background jobs and most negated commands.

    Those in substitutions and in the scripts of nested shells are listed too.
    """
    found = _parse_script(ShellScript.from_check(command), None) if _SEVERAL.search(command) else None
    if found is None:
        return [CheckStep(command.strip(), _CHECK_START, CheckOffset(len(command)))]
    return sorted(found, key=lambda step: step.start.index)


def instrument(command: str, steps: Sequence[CheckStep], log: Path) -> str:
    """Rewrite a check so that each step logs its number and exit code."""
    if len(steps) == 1 and not (steps[0].before or steps[0].after):
        return command
    # Any shell may have to run this. The calls hold nothing that an outer shell would expand.
    recorder = (
        f'wf_bot_record() {{ set -- $? "$@"; echo "$2 $1" >>{shlex.quote(str(log))}; '
        f'[ $# = 2 ] || {_READ_REST_OF_PIPE}; return "$1"; }}; '
    )
    insertions = [(start, recorder) for start in {_CHECK_START, *(step.script_start for step in steps)}]
    for number, step in enumerate(steps):
        drain = " drain" if step.reads_pipe and step.text.split()[0] == "head" else ""
        insertions += [(step.start, "{ "), (step.end, f"; wf_bot_record {number}{drain}; }}")]
    for place, code in sorted(insertions, key=lambda insertion: insertion[0].index)[::-1]:
        command = command[: place.index] + place.escape(code) + command[place.index :]
    return command


def read_codes(steps: Sequence[CheckStep], log: Path, exit_code: int | None) -> tuple[CheckStep, ...]:
    """Return the steps with their exit codes from the log. One that ran in a loop keeps its last failure."""
    codes: dict[int, int] = {}
    text = log.read_text(errors="replace") if log.is_file() and not log.is_symlink() else ""
    for number, code in re.findall(r"^(\d{1,6}) (\d{1,3})$", text, re.MULTILINE):
        codes[int(number)] = int(code) or codes.get(int(number), 0)
    outer = [number for number, step in enumerate(steps) if not step.is_nested]
    last = max(codes.keys() & outer, default=-1)
    if exit_code not in (None, *map(codes.get, outer)):
        # A lone command records nothing, and neither does one that ends the shell, as under `set -e`.
        codes[next((number for number in outer if number > last), -1)] = exit_code or 0
    return tuple(replace(step, code=codes.get(number)) for number, step in enumerate(steps))


def is_expected_to_fail(step: CheckStep, steps: Sequence[CheckStep]) -> bool:
    """Say whether the check is written to go on from this step's failure, as in `a || b` or `a | grep b`."""
    if _QUERY.match(step.text) or re.match(r"\s*\|&?\s*[ef]?grep\s+-\w*q", step.after):
        return True
    if _HANDLES_FAILURE.match(step.after) or (step.shell and is_expected_to_fail(step.shell, steps)):
        return True
    if step.substitution is Substitution.GUARDED or (step.substitution and step.operator == "||"):
        return True
    if step.substitution is Substitution.COMPARED:
        return step.code not in _CANNOT_RUN
    later = (other for other in steps if other.start.index >= step.end.index and not other.substitution)
    return step.operator == "||" and any(other.checks_something and other.code == 0 for other in later)


def _parse_script(script: ShellScript, shell: CheckStep | None) -> list[CheckStep] | None:
    """List the steps of a check, or of the script that `shell` runs. Return None if it is misread."""
    text = script.text
    negated = {prefix.end() for prefix in _BLOCK_PREFIX.finditer(text) if "!" in prefix[0]}
    root = SgRoot(_BLOCK_PREFIX.sub(lambda prefix: " " * len(prefix[0]), text), "bash").root()
    if root.find(kind="ERROR") or any(
        name.text() in _KEYWORDS for name in root.find_all(kind="command_name")
    ):
        return None  # Rewriting a check that was misread would break it.
    steps = []
    for scope in [root, *_find_substitutions(root)]:
        use = None if scope is root else _classify_substitution(scope, text)
        for node in (each for child in scope.children() for each in _find_commands(child, negated)):
            start, end = node.range().start.index, _find_end(node)
            places = script.starts[start], script.ends[end - 1]
            step = CheckStep(text[start:end], *places, text[:start], text[end:], use, shell, script.starts[0])
            if step.operator != "&" and not (step.text[0] == "!" and step.operator):
                nested = script.find_nested(node)
                steps += [step, *((nested and _parse_script(nested, step)) or ())]
    return steps


def _find_substitutions(root: SgNode) -> Iterator[SgNode]:
    """Yield the substitutions, apart from those in here-documents and backticks within backticks."""
    for node in root.find_all(any=[{"kind": kind} for kind in _SUBSTITUTIONS]):
        if "\\`" not in node.text() and not any(it.kind() == "heredoc_body" for it in node.ancestors()):
            yield node


def _classify_substitution(node: SgNode, script: str) -> Substitution:
    """Say what the statement that holds a substitution does with it."""
    kinds = ("command", "test_command", "variable_assignment")
    holder = next((outer for outer in node.ancestors() if outer.kind() in kinds), None)
    if holder is None:
        return Substitution.USED
    if holder.kind() != "variable_assignment":
        return Substitution.COMPARED if re.match(r"\[|test\s", holder.text()) else Substitution.USED
    before, after = script[: holder.range().start.index], script[holder.range().end.index :]
    is_guarded = re.search(r"(\b(if|elif|while|until)|!)\s+\Z", before) or re.match(r"\s*\|\|", after)
    return Substitution.GUARDED if is_guarded or _HANDLES_FAILURE.match(after) else Substitution.USED


def _find_commands(node: SgNode, negated: Container[int]) -> Iterator[SgNode]:
    """Yield the commands whose failure counts. `negated` has the offsets of the blocks that follow a `!`."""
    if node.range().start.index in negated and node.kind() not in ("list", "redirected_statement"):
        return
    children = node.children()
    kinds = [child.kind() for child in children]
    if node.kind() == "command":
        yield node
    elif node.kind() in ("negated_command", "pipeline") and node.text().startswith("!"):
        if _QUERY.match(node.text()[1:].lstrip()):  # `! grep` asserts that something is absent.
            yield node
    elif node.kind() in (*_COMPOUND, *_BRANCHES, *_LOOPS) and "heredoc_redirect" not in kinds:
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
