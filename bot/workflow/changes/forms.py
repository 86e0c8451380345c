"""Finds the form that similar edits share, so that a model is shown it only once."""

import re
from difflib import SequenceMatcher
from typing import NamedTuple

TOKEN = re.compile(r"\w+|\s+|.")
PART = re.compile(r"[^\s,].*[^\s,]|\w", re.DOTALL)
"""Text that an edit keeps, without spaces and commas at its edges. A lone bracket belongs to the form."""
MAX_TOKENS, MAX_CHARACTERS = 200, 4000
"""Longer edits get no form, since comparing takes more than linear time."""


class EditForm(NamedTuple):
    """An edit, with «1», «2» and so on in place of the parts that it keeps."""

    old: str
    new: str


def extract_form(old: str, new: str) -> EditForm | None:
    """Return an edit's form, or None if the form and the new code would not determine the old code."""
    if "«" in old + new or max(len(old), len(new)) > MAX_CHARACTERS:
        return None
    before, after = TOKEN.findall(old), TOKEN.findall(new)
    if max(len(before), len(after)) > MAX_TOKENS:
        return None
    matcher = SequenceMatcher(None, before, after, autojunk=False)
    shown_old, shown_new, number = "", "", 0
    for kind, old_start, old_end, new_start, new_end in matcher.get_opcodes():
        removed, added = "".join(before[old_start:old_end]), "".join(after[new_start:new_end])
        if kind == "equal" and PART.search(added):
            number += 1
            removed = added = PART.sub(f"«{number}»", added)
        shown_old, shown_new = shown_old + removed, shown_new + added
    return EditForm(shown_old, shown_new) if number and _is_unambiguous(shown_new, new) else None


def _is_unambiguous(form: str, code: str) -> bool:
    """Tell whether the code splits into the form's numbered parts in only one way."""
    first, *between, last = re.split(r"«\d+»", form)
    middle = code[len(first) : len(code) - len(last)]
    return all(len(re.findall(f"(?={re.escape(text)})", middle)) == between.count(text) for text in between)


def split_statements(code: list[str]) -> list[list[str]]:
    """Group lines so that each group closes the brackets it opens.

    This is only a guess at statements, which is enough to choose what is compared.
    """
    found: list[list[str]] = []
    depth = 0
    for line in code:
        if depth <= 0:
            found.append([])
            depth = 0
        found[-1].append(line)
        depth += sum(map(line.count, "([{")) - sum(map(line.count, ")]}"))
    return found
