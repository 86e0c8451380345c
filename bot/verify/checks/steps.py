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
_COMPOUND = ("list", "pipeline", "subshell", "compound_statement", "redirected_statement", "heredoc_redirect")
_BRANCHES = ("if_statement", "elif_clause", "else_clause", "case_statement", "case_item")
_LOOPS = ("for_statement", "while_statement", "do_group")
_BLOCK_PREFIX = re.compile(r"(?<![^\s;&|(])(?:(?:!|time|-p)[ \t]+)+(?=(?:\{|if|for|while|until|case)\s)")
"""`!` or `time` before a block. The grammar misreads these, and takes the block's keywords for commands."""
_DASH_BEFORE_HEREDOC = re.compile(r"(?<= )-(?= *<<)")
"""The grammar drops the `-` of `python - <<E`."""
_REDIRECTS_AFTER_HEREDOC = re.compile(r"""(?<!<)(<<-? *['"]?\w+['"]?)(( +\d?>[>&]? *[\w./-]+(?= ))+)""")
"""The grammar allows no pipe after these, as in `a <<E 2>&1 | b`."""
_HAS_FALLBACK = re.compile(r"\|\||&&\s*(echo|printf)\s")
"""What follows a command that a substitution only tries, as in `$(a || b)` or `$(a && echo b)`."""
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
    """Its exit code is tested, as in `x=$(a) || x=b` or `$(a || b)`."""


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
    # Any shell may have to run this.
    recorder = (
        f'wf_bot_record() {{ set -- $? "$@"; echo "$2 $1" >>{shlex.quote(str(log))}; '
        f'[ "${{3-}}" != drain ] || {_READ_REST_OF_PIPE}; return "$1"; }}; '
    )
    insertions = [(start, recorder) for start in {_CHECK_START, *(step.script_start for step in steps)}]
    for number, step in enumerate(steps):
        insertions += [(step.start, "{ "), (step.end, _build_record_call(step, number) + "; }")]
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
    if step.substitution is Substitution.GUARDED:
        return True
    if step.substitution is Substitution.COMPARED:
        return step.code not in _CANNOT_RUN
    later = (other for other in steps if other.start.index >= step.end.index and not other.substitution)
    return step.operator == "||" and any(other.checks_something and other.code == 0 for other in later)


def _build_record_call(step: CheckStep, number: int) -> str:
    """Return the code that follows a step and records its exit code."""
    # A variable in a nested script may end in `;` or a comment. A new line would start a here-document.
    separator = "\n" if step.shell and "<<" not in step.before + step.text else "; "
    call = f"{separator}wf_bot_record {number}"
    if step.reads_pipe and step.text.split()[0] == "head":
        return f"{call} drain"
    # `$_` is the last argument of the last command, as in `mkdir a && cd $_`.
    return f'{call} keep "$_"' if not step.is_nested and re.search(r"\$\{?_\b", step.after) else call


def _parse_script(script: ShellScript, shell: CheckStep | None) -> list[CheckStep] | None:
    """List the steps of a check, or of the script that `shell` runs. Return None if it is misread."""
    text = script.text
    negated = {prefix.end() for prefix in _BLOCK_PREFIX.finditer(text) if "!" in prefix[0]}
    root = SgRoot(_mask_misread_syntax(text), "bash").root()
    if root.find(kind="ERROR") or any(
        name.text() in _KEYWORDS for name in root.find_all(kind="command_name")
    ):
        return None  # Rewriting a check that was misread would break it.
    steps = []
    for scope in [root, *_find_substitutions(root)]:
        for node in (each for child in scope.children() for each in _find_commands(child, negated)):
            start, (end, next_start) = node.range().start.index, _find_end(node)
            step = CheckStep(
                text[start:end],
                start=script.starts[start],
                end=script.ends[end - 1],
                before=text[:start],
                after=text[next_start:],
                substitution=None if scope is root else _classify_substitution(scope, text, end),
                shell=shell,
                script_start=script.starts[0],
            )
            if step.operator != "&" and not (step.text[0] == "!" and step.operator):
                nested = script.find_nested(node)
                steps += [step, *((nested and _parse_script(nested, step)) or ())]
    return steps


def _mask_misread_syntax(script: str) -> str:
    """Replace what the grammar misreads with plain text of the same length."""
    script = _BLOCK_PREFIX.sub(lambda found: " " * len(found[0]), script)
    script = _REDIRECTS_AFTER_HEREDOC.sub(lambda found: found[1] + " " * len(found[2]), script)
    return _DASH_BEFORE_HEREDOC.sub("x", script)


def _find_substitutions(root: SgNode) -> Iterator[SgNode]:
    """Yield the substitutions, apart from those in here-documents and backticks within backticks."""
    for node in root.find_all(any=[{"kind": kind} for kind in _SUBSTITUTIONS]):
        if "\\`" not in node.text() and not any(it.kind() == "heredoc_body" for it in node.ancestors()):
            yield node


def _classify_substitution(node: SgNode, script: str, step_end: int) -> Substitution:
    """Say what a script does with a substitution, and so with the step in it that ends at `step_end`."""
    if _HAS_FALLBACK.search(script, step_end, node.range().end.index):
        return Substitution.GUARDED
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
    elif node.kind() in (*_COMPOUND, *_BRANCHES, *_LOOPS) and not any(map(_holds_arguments, children)):
        condition_end = next((kinds.index(kind) for kind in ("then", "do_group") if kind in kinds), 0)
        for child in children[condition_end:]:
            yield from _find_commands(child, negated)


def _holds_arguments(node: SgNode) -> bool:
    """Say whether this is a here-document that arguments follow. Its command cannot be wrapped."""
    return node.kind() == "heredoc_redirect" and node.field("argument") is not None


def _find_end(command: SgNode) -> tuple[int, int]:
    """Find where a command ends, and where the code after it starts. A here-document may lie between.

    The command includes its other redirections, which the grammar puts in an outer node.
    """
    end = command.range().end.index
    for outer in command.ancestors():
        if outer.kind() == "redirected_statement" and outer.children()[0].range().end.index == end:
            *others, last = outer.children()
            if last.kind() != "heredoc_redirect":
                return last.range().end.index, last.range().end.index
            joined = (
                it.range().start.index for it in last.children() if it.kind() in ("pipeline", "&&", "||")
            )
            return others[-1].range().end.index, next(joined, last.range().end.index)
    return end, end
