"""Decides how many finders read a unit of a change."""

import re
from collections.abc import Sequence
from enum import StrEnum

from bot.core.testfiles import is_test
from bot.review.diff.names import remove_comment
from bot.review.diff.passages import Passage
from bot.syntax.file_kinds import is_prose

SMALL_CHANGE_LINES = 200
_CHANGED_ROW = re.compile(r"(?m)^(?:\d+\+|-)\t(.*)")
_SENSITIVE_PATH = re.compile(r"(?i)auth(?!ors?\b)|login|passw|crypt|permission|secur|\.github/workflows/")
_SENSITIVE_CODE = re.compile(
    r"subprocess|child_process|exec\.Command|Command::new|(?<![.\w])(eval|exec\w{0,3}|system|popen)\("
    r"|os\.system|shell\s*=|\.execute\w*\(|pickle|yaml\.load|unserialize|ObjectInputStream|innerHTML|\bunsafe\b"
    r"|mark_safe|\b(memcpy|strcpy|strcat|sprintf)\(|\b(SELECT|INSERT|UPDATE|DELETE)\b.*\b(FROM|INTO|SET)\b"
    r"|\b(abspath|realpath|normpath|extractall|chmod|setuid)\b|\breq(uest)?\.(args|body|form|params|query|GET|POST)"
    r"|(?i:passw|hmac|jwt|csrf|xsrf|sanitiz|authenticat|authori[sz]|is_?admin|encrypt|decrypt)"
)
_SENSITIVE_WORD = re.compile(
    r"(?i)secret|credential|cookie|\bcors|redirect|permission|login|\b(ssl|tls)|(api|access|auth)_?(key|token)"
)
"""Words that much harmless code has too. They widen a small change's one lens, and add no finder."""


class Lens(StrEnum):
    """What a finder looks for. `workflows/review.js` has the wording of each."""

    GENERAL = "general"
    GENERAL_AND_SECURITY = "general-and-security"
    LOGIC = "logic"
    CONTRACTS = "contracts"
    SECURITY = "security"
    ACCURACY = "accuracy"


def choose_review_lenses(unit: Sequence[Passage]) -> tuple[Lens, ...]:
    """Give a small change one finder and a large one two. Add one for security if the change calls for it."""
    if all(is_prose(each.path) for each in unit):
        return (Lens.ACCURACY,)
    code = [each for each in unit if not (is_test(each.path) or is_prose(each.path))]
    rows = [remove_comment(row) for each in code for row in _CHANGED_ROW.findall(each.text)]
    risky = any(_SENSITIVE_PATH.search(each.path) for each in code) or any(map(_SENSITIVE_CODE.search, rows))
    hinted = any(map(_SENSITIVE_WORD.search, rows))
    if len(rows) > SMALL_CHANGE_LINES:
        return (
            (Lens.LOGIC, Lens.CONTRACTS, Lens.SECURITY) if risky or hinted else (Lens.LOGIC, Lens.CONTRACTS)
        )
    if risky:
        return Lens.GENERAL, Lens.SECURITY
    return (Lens.GENERAL_AND_SECURITY if hinted else Lens.GENERAL,)


def choose_audit_lenses(unit: Sequence[Passage]) -> tuple[Lens, ...]:
    """Give code every lens, since no diff says where its risk is."""
    prose = all(is_prose(each.path) for each in unit)
    return (Lens.ACCURACY,) if prose else (Lens.LOGIC, Lens.CONTRACTS, Lens.SECURITY)
