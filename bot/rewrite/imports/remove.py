"""Removes the imports that a rewrite left unused."""

import re
from collections import Counter

from ast_grep_py import SgNode

from bot.core.text.lines import count_changed_lines
from bot.rewrite.conditions import ParsedFile
from bot.rewrite.imports.names import count_uses
from bot.rewrite.imports.read import Import
from bot.rewrite.layout import delete_own_lines, find_joining_statement, is_under_directive
from bot.syntax.matching.strings import is_code_in_string
from bot.syntax.nodes import find_innermost_nodes, get_span, is_comment
from bot.syntax.source import Source, TextEdit

WORD_IN_CONTEXT = re.compile(r"""([."'`]?)([\w$]+)( ?=(?!=)| ?[:"'`]|)""")
"""A word, with the marks that can make it a member, a keyword argument, a key or a string."""
READS_OWN_NAMES = re.compile(r"(?<![\w.])(?:globals|dir|vars)\(\)")


def remove_unused_imports(source: Source, original: ParsedFile, path: str) -> tuple[Source, list[str]]:
    """Return the source without the imports that the original used and it no longer does, and their names."""
    if "import" not in source.text and "require" not in source.text:
        return source, []
    before, grammar = original.root, original.grammar
    # An import's name stays in the text, and most files have none of these words left.
    used_less = _find_words_used_less(original.source.text, source.text, grammar)
    words = {word for word in used_less if word in source.text}
    if not words:
        return source, []
    named = [e for e in original.imports if e.name in words and e.name.replace("$", "_").isidentifier()]
    if not named:
        return source, []
    now, dropped = ParsedFile(source, grammar), []
    unused = _find_unused(now.root, named)
    already = _find_unused(before, unused)
    for old in unused:
        if old in already or old.name in original.kept_imports or old not in now.imports:
            continue
        found = now.imports[now.imports.index(old)]  # The same import, at the place that it has now.
        if grammar != "go" and _must_stay(now, path, found):
            continue
        if edit := _build_removal(now.source, now.imports, found):
            now = ParsedFile(now.source.apply_edits([edit]), grammar)
            dropped.append(old.name)
    return now.source, dropped


def _find_words_used_less(before: str, after: str, grammar: str) -> set[str]:
    """Return the words that may have lost a use. Counting them in the text spares most files a parse."""
    changed = count_changed_lines(before.split("\n"), after.split("\n"))
    texts = ["\n".join(lines.elements()) for lines in changed]
    if grammar == "python":  # A name before a colon is still a variable.
        texts = [text.replace(":", ",") for text in texts]
    removed, added = (Counter(WORD_IN_CONTEXT.findall(text)) for text in texts)
    return {word for _, word, _ in removed - added}


def _find_unused(root: SgNode, imports: list[Import]) -> list[Import]:
    counts = count_uses(root, [each.name for each in imports])
    declarations = ("lexical_declaration", "variable_declaration")  # A `require` counts as one use itself.
    return [each for each in imports if counts[each.name] <= each.statement.kind().endswith(declarations)]


def _must_stay(file: ParsedFile, path: str, found: Import) -> bool:
    """Return whether an import may be needed though no code names it, as for a re-export or for JSX."""
    source, (start, end) = file.source, get_span(found.item)
    if file.grammar == "python":
        is_exported = (
            path.rpartition("/")[2].startswith("__init__.")
            or found.item.text() == f"{found.name} as {found.name}"
            or READS_OWN_NAMES.search(source.text)
        )
        if is_exported or "#" in source.text[end : source.line_end(end)]:
            return True
    elif (
        (found.name == "React" and ("/>" in source.text or "</" in source.text))
        or any(is_under_directive(source, offset) for offset in (start, get_span(found.statement)[0]))
        or find_joining_statement(found.statement)
    ):
        return True
    mentions = re.finditer(rf"(?<![\w$]){re.escape(found.name)}(?![\w$])", source.text)
    nodes = find_innermost_nodes(file.root, [each.start() for each in mentions])
    return any(_may_be_code(file, node, offset, found.name) for offset, node in nodes.items())


def _may_be_code(file: ParsedFile, node: SgNode, offset: int, name: str) -> bool:
    """Return whether a name in a comment or a string may be read by a tool, or evaluated."""
    before = file.source.text[file.source.line_start(offset) : offset]
    if is_comment(node):  # A type comment, a JSDoc type or link, or a JSX pragma.
        return bool(re.search(r"# *type:|@\w+ +\{[^}]*$|\{@link |@jsx", before))
    if file.grammar != "python" or "string" not in node.kind():
        return False
    is_used = re.match(r"\.\w|[\[(]", file.source.text[offset + len(name) : offset + len(name) + 2])
    return bool(is_used) or before.lstrip().startswith((">>>", "...")) or is_code_in_string(node.text())


def _build_removal(source: Source, present: list[Import], unused: Import) -> TextEdit | None:
    """Return the edit that removes one import, with its comma or its lines. None if there is no safe one."""
    if sum(each.statement == unused.statement for each in present) == 1:
        node = unused.statement
    else:
        parent = unused.item.parent()
        alone = parent and parent.kind() == "named_imports" and len(parent.named_children()) == 1
        node = parent if parent and alone else unused.item
    start, end = get_span(node)
    if (remark := node.next()) and is_comment(remark) and get_span(remark)[0] < source.line_end(end):
        end = get_span(remark)[1]
    if edit := delete_own_lines(source, (start, end)):
        above, below = source.text[: edit.start][-2:], source.text[edit.end : edit.end + 1]
        if below == "\n" and above in ("", "\n\n", "(\n"):
            return edit._replace(end=edit.end + 1)
        return edit._replace(start=edit.start - 1) if (above, below) == ("\n\n", ")") else edit
    if comma := re.compile(r"[ \t]*[,;][ \t]*").match(source.text, end):
        return TextEdit(start, comma.end(), "")
    head = source.text[:start].rstrip()
    return TextEdit(len(head) - 1, end, "") if head.endswith(",") else None
