"""Decides how many finders read a unit of a change."""

import re
from collections.abc import Sequence
from enum import StrEnum

from bot.core.testfiles import is_test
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
    r"|(?i:passw|secret|credential|hmac|jwt|cookie|csrf|xsrf|\bcors|redirect|sanitiz|authenticat|authori[sz]"
    r"|permission|is_?admin|login|encrypt|decrypt|\b(ssl|tls)|(api|access|auth)_?(key|token))"
)


class Lens(StrEnum):
    """What a finder looks for. `workflows/review.js` has the wording of each."""

    GENERAL = "general"
    LOGIC = "logic"
    CONTRACTS = "contracts"
    SECURITY = "security"
    ACCURACY = "accuracy"


def choose_review_lenses(unit: Sequence[Passage]) -> tuple[Lens, ...]:
    """Give a small change one finder and a large one two. Add one for security if the change calls for it."""
    if all(is_prose(each.path) for each in unit):
        return (Lens.ACCURACY,)
    code = [each for each in unit if not (is_test(each.path) or is_prose(each.path))]
    rows = [row[:500] for each in code for row in _CHANGED_ROW.findall(each.text)]
    lenses = (Lens.GENERAL,) if len(rows) <= SMALL_CHANGE_LINES else (Lens.LOGIC, Lens.CONTRACTS)
    sensitive = any(_SENSITIVE_PATH.search(each.path) for each in code) or any(
        map(_SENSITIVE_CODE.search, rows)
    )
    return (*lenses, Lens.SECURITY) if sensitive else lenses


def choose_audit_lenses(unit: Sequence[Passage]) -> tuple[Lens, ...]:
    """Give code every lens, since no diff says where its risk is."""
    prose = all(is_prose(each.path) for each in unit)
    return (Lens.ACCURACY,) if prose else (Lens.LOGIC, Lens.CONTRACTS, Lens.SECURITY)
