"""Finds the code that a diff removes. Code that it only renames or moves is not removed."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePosixPath

from bot.core.testfiles import is_test
from bot.syntax.file_kinds import is_program
from bot.syntax.languages import detect_grammar
from bot.syntax.nodes import list_definitions, parse
from bot.syntax.source import Source
from bot.verify.gates.edits import FileEdit

RUST_TESTS = b"#[cfg(test)]"
"""Starts the tests that a Rust file keeps below its code."""
_VARIABLE = re.compile(r"^(?:(?:export|pub|const|static|var|let) )*(\w+) *(?::[^=\n]*)?=.*", re.MULTILINE)
_IMPORT = re.compile(r"\b(?:require|import|import_module)\(")
_PARAMETER = re.compile(r"[(,]\s*+\**(\w+)")
_FIELD = re.compile(r"\n[ \t]++(?:pub |readonly )?(\w+)")
_TYPE = re.compile(r"[^(\n]*\b(?:class|struct|interface|enum)\b")

Names = frozenset[str]
"""The names that a test must all use to count as calling one piece of code."""


@dataclass(frozen=True)
class _Definition:
    """A function, a type or a module's variable, with its dotted name and its source."""

    path: str
    dotted: str
    text: str

    @property
    def owner(self) -> str:
        return self.dotted.rpartition(".")[0]

    @property
    def name(self) -> str:
        return self.dotted.rpartition(".")[2]

    @cached_property
    def lines(self) -> list[str]:
        """Return its lines without its own name, so that they stay the same when it is renamed."""
        text = re.sub(rf"\b{re.escape(self.name)}\b", "", self.text)
        return [line.strip() for line in text.split("\n") if re.search(r"\w", line)] or [""]

    @property
    def members(self) -> set[str]:
        """Return the names of a type's fields, or of a function's parameters."""
        if _TYPE.match(self.text):
            return set(_FIELD.findall(self.text))
        return set(_PARAMETER.findall(re.split(r"[:{] *\n|=>", self.text, maxsplit=1)[0]))

    def becomes(self, other: "_Definition") -> bool:
        """Tell whether a new definition is this one, moved or under another name."""
        body = set(self.lines[1:])
        same_start = (self.path, self.owner, self.lines[0]) == (other.path, other.owner, other.lines[0])
        same_body = bool(body) and 2 * len(body.intersection(other.lines)) >= len(body)
        return self.name == other.name or same_start or same_body


def find_removed_code(edits: Sequence[FileEdit]) -> set[Names]:
    """Return the modules, definitions, parameters and fields that the edits remove, outside of tests."""
    code = [edit for edit in edits if is_program(edit.old_path) and not is_test(edit.old_path)]
    old = [each for edit in code for each in _read_definitions(edit.path, edit.old_path, edit.old)]
    new = [each for edit in code for each in _read_definitions(edit.path, edit.path, edit.new)]
    gone, added = _subtract(old, new), _subtract(new, old)
    removed = {frozenset([_name_module(edit.path)]) for edit in code if not edit.new_file}
    gone_names, defined = {(each.path, each.dotted) for each in gone}, {each.name for each in new}
    for each in gone:
        if (each.path, each.owner) not in gone_names and not any(map(each.becomes, added)):
            owners = each.owner.split(".")[-1:] if each.owner and each.name in defined else []
            removed.add(frozenset([each.name, *owners]))
    return removed | set(_find_removed_members(old, new))


def _read_definitions(path: str, parsed_as: str, data: bytes) -> list[_Definition]:
    text, grammar = Source(data.partition(RUST_TESTS)[0]).display(), detect_grammar(parsed_as)
    spans = list_definitions(parse(text, grammar)) if grammar else []
    found = [_Definition(path, dotted, text[start:end]) for (start, end), dotted in spans]
    names = {each.dotted for each in found}
    variables = {
        match[1]: match[0]
        for match in _VARIABLE.finditer(text)
        if match[1] not in names and not _IMPORT.search(match[0])
    }
    return found + [_Definition(path, name, line) for name, line in variables.items()]


def _subtract(these: Sequence[_Definition], others: Sequence[_Definition]) -> list[_Definition]:
    """Return the definitions whose name the others have less often, as when one overload goes."""
    extra = Counter((each.path, each.dotted) for each in these)
    extra.subtract((each.path, each.dotted) for each in others)
    return [each for each in these if extra[each.path, each.dotted] > 0]


def _find_removed_members(old: Sequence[_Definition], new: Sequence[_Definition]) -> Iterator[Names]:
    """Yield each parameter or field that a definition loses without gaining another, with its owner."""
    now = {(each.path, each.dotted): each for each in new}
    overloads = Counter((each.path, each.dotted) for each in old)
    for before in old:
        after = now.get((before.path, before.dotted))
        if after and overloads[before.path, before.dotted] == 1 and after.members < before.members:
            called = before.owner if before.name in ("__init__", "constructor") else before.name
            for member in before.members - set(re.findall(r"\w+", after.text)):
                yield frozenset([called.rpartition(".")[2], member])


def _name_module(path: str) -> str:
    file = PurePosixPath(path)
    return file.parent.name if file.stem in ("__init__", "index", "mod") else file.stem
