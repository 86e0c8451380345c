"""Which files to read first when the budget may not cover them all."""

import math
import re

from bot.core.testfiles import is_test
from bot.syntax.file_kinds import is_prose

SENSITIVE_NAME = re.compile(
    r"auth|login|session|token|passw|secret|crypt|sign|permission|admin|pay|billing|upload|pars|serial"
    r"|sql|query|handler|route|server|api|workflows/"
)
SENSITIVE_CODE = (
    b"subprocess child_process os/exec system( eval( exec( execute( pickle yaml.load innerHTML unsafe memcpy "
    b"strcpy password secret hmac jwt cookie redirect request. socket Lock( mutex Mutex thread Thread"
).split()


def score_risk(path: str, data: bytes, commits: int = 0) -> float:
    """A guess from the name, what the code handles and how often it changes. Tests and prose come last."""
    score = 2 * bool(SENSITIVE_NAME.search(path.lower())) + sum(word in data for word in SENSITIVE_CODE)
    return score + math.log2(1 + commits) - 100 * (is_test(path) or is_prose(path))
