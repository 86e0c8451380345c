"""A shortcut for rules in which every capture keeps its role, so that no result has to be parsed alone.

These are the rules that only change names, and those that turn a call into another with whole arguments.
"""

import re
from collections.abc import Mapping
from enum import Enum, auto

from ast_grep_py import SgNode

from bot.rewrite.code.hidden import CodeMatch
from bot.rewrite.code.templates import Template
from bot.syntax.fragments import DOLLAR_MASK
from bot.syntax.matching.patterns import VARIABLE, Pattern, has_metavariable
from bot.syntax.nodes import CALLS, get_span, list_same_span_nodes, walk_leaves

ARGUMENT_LISTS = ("argument_list", "arguments")


class CaptureRole(Enum):
    """What a metavariable is in a call."""

    RECEIVER = auto()
    ARGUMENT = auto()
    LAST_ARGUMENTS = auto()
    OTHER = auto()


class FormatString:
    """The text of a pattern or a rewrite, into which captured code is put as it is."""

    def __init__(self, texts: list[str], names: list[str]) -> None:
        first, *rest = (re.sub(r"[{}]", r"\g<0>\g<0>", text) for text in texts)
        self._format = first + "".join(f"{{{name}}}{text}" for name, text in zip(names, rest, strict=True))

    def fill(self, captured: Mapping[str, str]) -> str:
        return self._format.format_map(captured)


def build_pattern_format(pattern: Pattern) -> FormatString:
    return FormatString(VARIABLE.split(pattern.code)[::3], _list_variables(pattern))


def read_plain_captures(pattern: FormatString, text: str, match: CodeMatch) -> dict[str, str] | None:
    """Return each capture's text if the match is on one line and written exactly as its pattern, or None.

    Such a match has no token, comment or hidden text that the pattern does not account for.
    """
    if len(match.captured) < len(match.captures):
        return None
    captured = {name: text[start:end] for name, (start, end) in match.captured.items()}
    old, (start, end) = pattern.fill(captured), match.span
    return captured if "\n" not in old and old == text[start:end] == match.tree.text[start:end] else None


def build_direct_format(pattern: Pattern, template: Template, *, only_renames: bool) -> FormatString | None:
    """Return a rule's rewrite as a format string, or None if its results have to be parsed."""
    if len(template.fragment.nodes) > 1:
        return None
    new = list_same_span_nodes(template.fragment.nodes[0])[-1]
    # A rule that seems to change only names does more if one of them is a keyword, say.
    keeps_structure = (
        only_renames
        and _list_variables(pattern) == [each.name for each in template.placeholders]
        and _list_kinds(pattern.node) == _list_kinds(new)
    )
    are_whole = all(each.is_node for each in template.placeholders)
    if keeps_structure or (are_whole and _keeps_roles(pattern.node, new)):
        return FormatString(template.texts, [each.name for each in template.placeholders])
    return None


def _keeps_roles(old: SgNode, new: SgNode) -> bool:
    """Tell whether both are calls that start alike, and the new one gives each capture its old role."""
    if old.kind() != new.kind() or not (_is_plain_call(old) and _is_plain_call(new)):
        return False
    before, after = _list_roles(old), _list_roles(new)
    receivers = {each for each in before if each[1] is CaptureRole.RECEIVER}
    is_other = any(role is CaptureRole.OTHER for _, role in after)
    starts_with_capture = has_metavariable(next(walk_leaves(old)))
    return receivers <= after <= before and not is_other and bool(receivers) == starts_with_capture


def _is_plain_call(node: SgNode) -> bool:
    """Tell whether a node is a call on one line, from a name to a closing parenthesis."""
    starts_with_name = "identifier" in next(walk_leaves(node)).kind()
    return node.kind() in CALLS and starts_with_name and bool(re.fullmatch(r".*\)", node.text()))


def _list_roles(call: SgNode) -> set[tuple[str, CaptureRole]]:
    """Return the masked name and the role of each metavariable in a call."""
    return {(leaf.text(), _find_role(call, leaf)) for leaf in walk_leaves(call) if has_metavariable(leaf)}


def _find_role(call: SgNode, variable: SgNode) -> CaptureRole:
    name, parent = variable.text(), variable.parent()
    takes_list = name.startswith((DOLLAR_MASK * 3, "$$$"))
    if parent and parent.kind() in ARGUMENT_LISTS:
        if not takes_list:
            return CaptureRole.ARGUMENT
        return CaptureRole.LAST_ARGUMENTS if parent.named_children()[-1] == variable else CaptureRole.OTHER
    is_receiver = get_span(variable)[0] == get_span(call)[0] and call.text().startswith(f"{name}.")
    return CaptureRole.RECEIVER if is_receiver and not takes_list else CaptureRole.OTHER


def _list_variables(pattern: Pattern) -> list[str]:
    return [name for _, name in VARIABLE.findall(pattern.code)]


def _list_kinds(node: SgNode) -> list[object]:
    return [node.kind(), *map(_list_kinds, node.children())]
