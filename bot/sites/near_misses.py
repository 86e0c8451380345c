"""Finds near misses: code that has a pattern's names, in their order, and that the pattern does not match.

This reads words and not the shape of the syntax tree, so it also catches forms that nobody foresaw.
"""

import re
from collections.abc import Collection, Iterable, Iterator
from itertools import pairwise

from ast_grep_py import SgNode

from bot.rewrite.imports.names import NameBindings, is_definition, is_in_import
from bot.syntax.languages import GRAMMAR_BY_EXTENSION
from bot.syntax.matching.patterns import VARIABLE, Pattern, get_captured_spans
from bot.syntax.matching.strings import is_code_in_string
from bot.syntax.nodes import NodeMatch, find_innermost_nodes, find_statement, get_span, is_comment
from bot.syntax.respellings import MACRO_MARK
from bot.syntax.source import Source, Span, compile_words

WORD = re.compile(r"(?<![\w$])[^\W\d]\w*")
MEMBER_OPERATOR = r"(?:\.|->|::)\s*"
NAMES_A_MEMBER = re.compile(r"(?i)(attr|patch|spy|mock|stub|method|send)\w*[.(]|\[[\"'`]\w+[\"'`]\]\(")
"""A line on which a string of one word may name a function, as in `getattr(a, "b")`."""
OTHER_THAN_A_CALL = re.compile(r"\.(?!call\b|apply\b|bind\b)\w")
PYTHON_MODULE = re.compile(r"from +[\w.]*|import +[\w., ]*")
"""What precedes a word that is part of an imported module's name."""
TEXT = re.compile(r"string|text|heredoc|regex")
REACH = 300
"""How many characters before and after its main name a near miss may have the other names."""


class NameSearch:
    """Looks for a pattern's main name, which is what it calls or subscripts, and for the words around it."""

    def __init__(self, pattern: Pattern) -> None:
        code = VARIABLE.sub("$", pattern.code)
        names = {node.text().removesuffix(MACRO_MARK) for node in pattern.names}
        names = names or {"await"} & pattern.literals  # JavaScript's grammar takes it for a name before `(`.
        self._is_quoted = not names
        names = names or {
            word for _, text in re.findall(r"""(["'`])(.*?)\1""", code) for word in WORD.findall(text)
        }
        words = [word for word in WORD.finditer(code) if word[0] in names or word[0] in pattern.literals]
        self.is_named = any(word[0] in names for word in words)
        candidates = [word for word in words if word[0] in names] or words
        bracket = re.search(r"\w\s*[(\[<{]", code)
        head = [word for word in candidates if not bracket or word.start() <= bracket.start()]
        main = head[-1] if head else next(iter(candidates), None)
        self.name = main[0] if main else ""
        self._main = words.index(main) if main else 0
        self._words = [word[0] for word in words]
        self._is_import = is_in_import(pattern.names[0]) if pattern.names else "import" in pattern.node.kind()
        self._is_call = bool(main and code[main.end() :].startswith("("))
        # Words that the pattern has side by side may be one word apart, as in `new rx.Observable`.
        self._gaps = [
            r".*?" if self._is_import or "$" in code[one.end() : other.start()] else r"\W+(?:\w+\W+)?"
            for one, other in pairwise(words)
        ]
        self._is_member = bool(main and re.search(MEMBER_OPERATOR + "$", code[: main.start()]))
        self._reports_imports = self._is_member
        self._regex = compile_words(self.name)

    def defer_imports_to(self, searches: Iterable["NameSearch"]) -> None:
        """Stop reporting imports of the main name if one of the searches finds its uses after an import."""
        self._reports_imports &= not any(
            each.name == self.name and not (each._is_member or each._is_import) for each in searches
        )

    def find_offsets(self, text: str) -> set[int]:
        """Return where the text has the main name."""
        return {found.start() for found in self._regex.finditer(text)} if self.name else set()

    def find_own_offsets(self, text: str, match: NodeMatch) -> set[int]:
        """Return where a match has the main name outside the code that it captured."""
        offsets = {found.start() for found in self._regex.finditer(text, *match.span)}
        held = get_captured_spans(match.captures) if len(offsets) > 1 else ()
        return {offset for offset in offsets if not any(start <= offset < end for start, end in held)}

    def find_near_misses(
        self, source: Source, root: SgNode, names: NameBindings, offsets: Collection[int]
    ) -> Iterator[Span]:
        """Yield the span of the main name at those offsets that are near misses, and at uses of an alias."""
        text, spellings = source.text, [[word, *_find_aliases(source.text, word)] for word in self._words]
        aliases = spellings[self._main][1:]
        aliased = {found.start() for found in compile_words(*aliases).finditer(text)} if aliases else set()
        for offset, node in (
            find_innermost_nodes(root, aliased.union(offsets)).items() if aliased or offsets else ()
        ):
            span = offset, offset + len(re.split(r"\W", text[offset : offset + REACH], maxsplit=1)[0])
            if self._is_use(source, node, span, names) and self._has_words(text, node, span, spellings):
                yield span

    def _is_use(self, source: Source, node: SgNode, span: Span, names: NameBindings) -> bool:
        """Return whether the name is used here. Prose, definitions and other things of that name are not."""
        text, parent = source.text, node.parent()
        line = text[source.line_start(span[0]) : source.line_end(span[0])]
        is_member = bool(re.search(MEMBER_OPERATOR + "$", text[max(span[0] - REACH, 0) : span[0]]))
        if is_comment(node) or (parent and is_comment(parent)):
            return "# type:" in line
        if TEXT.search(node.kind()):
            return self._is_use_in_string(node.text(), line, is_member)
        if self._is_import:
            return not self._is_quoted and is_in_import(node) and is_member == self._is_member
        if is_in_import(node):
            is_module = bool(PYTHON_MODULE.fullmatch(text, get_span(find_statement(node))[0], span[0]))
            if is_module and len(self._words) == 1:  # `import json` has nothing to do with `$X.json()`.
                return False
            return self._reports_imports and text[span[0] : span[1]] == self.name
        return not self._is_quoted and self._is_use_in_code(text, node, span, names, is_member)

    def _is_use_in_string(self, string: str, line: str, is_member: bool) -> bool:
        if self._is_quoted:
            return is_code_in_string(string.replace("/", ".").replace("-", "_"))
        if WORD.fullmatch(string.strip("\"'`")):
            return bool(NAMES_A_MEMBER.search(line))
        if self.name in GRAMMAR_BY_EXTENSION and len(self._words) == 1 and f".{self.name}(" not in string:
            return bool(NAMES_A_MEMBER.search(line))  # Otherwise it ends a file's name.
        is_code = line.lstrip().startswith(">>>") or is_code_in_string(string)
        return is_code and (is_member or not self._is_member)

    def _is_use_in_code(
        self, text: str, node: SgNode, span: Span, names: NameBindings, is_member: bool
    ) -> bool:
        if self._is_member:  # It may also be taken out of its object, as in `const { log } = console`.
            return is_member or node.kind() == "shorthand_property_identifier_pattern"
        if len(self._words) > 1:
            return True
        if is_member:
            return _is_imported_receiver(text, span[0], names)
        if self._is_call and (OTHER_THAN_A_CALL.match(text, span[1]) or _is_type(node)):
            return False
        return not is_definition(node) and not names.is_variable_at(node)

    def _has_words(self, text: str, node: SgNode, span: Span, spellings: list[list[str]]) -> bool:
        """Return whether the statement around the name has the pattern's other words."""
        if len(self._words) == 1:
            return True
        start, end = get_span(find_statement(node))
        start, end = max(start, span[0] - REACH), min(end, span[1] + REACH)
        words = [compile_words(*each).pattern for each in spellings]
        if self._is_import:
            if not text.startswith(self._words[0], start):  # `from a import b` is not `import b`.
                return False
        elif is_in_import(node) or node.kind().endswith("_pattern"):
            return all(re.search(word, text[start:end]) for word in words)
        before = "".join(word + gap for word, gap in zip(words[: self._main], self._gaps, strict=False))
        after = "".join(map(str.__add__, self._gaps[self._main :], words[self._main + 1 :]))
        return bool(
            re.search(rf"(?s){before}\Z", text[start : span[0]])
            and re.match(f"(?s){after}", text[span[1] : end])
        )


def _find_aliases(text: str, name: str) -> list[str]:
    """Return the other names under which the file imports a name."""
    if f"{name} as " not in text and not re.search(rf"{name}(?:: \w+.*require\(|\")", text):
        return []
    forms = (
        rf"^[ \t]*(?:(?:import|from|use|pub use)\b.*\b)?{name} as (\w+)(?=[,;)]|[ \t]*(?:$|[}}#]))",
        rf"\b{name}: (\w+)[^=\n]*= *require\(",
        rf'^(?:import|\t) ?(?!return|case|import)(\w+) "(?:[^"\n]*/)?{name}"$',
    )
    lines = "\n".join(line for line in text.split("\n") if name in line)
    return sorted({alias for form in forms for alias in re.findall(form, lines, re.MULTILINE)} - {name, "_"})


def _is_type(node: SgNode) -> bool:
    parent, before = node.parent(), node.prev()
    return (
        "type" in node.kind()
        or bool(parent and parent.kind() == "type")
        or bool(before and before.text() == "instanceof")
    )


def _is_imported_receiver(text: str, offset: int, names: NameBindings) -> bool:
    """Return whether a member belongs to a module or a global, and not to one of the file's variables."""
    chain = re.search(r"([\w$]+)(?:\.\w+)*(?:\??\.|::)$", text[max(offset - REACH, 0) : offset])
    if chain is None or chain[1] in ("self", "this", "cls"):
        return False
    return all(each.imported for found in names.find_bindings(chain[1]).values() for each in found)
