"""Tells tests from the code that they test, by the conventions of the common languages."""

import re

_FOLDERS = re.compile(r"(^|/)(tests?|__tests__|specs?|testdata|e2e|cypress|[^/]+[._-]tests)/", re.IGNORECASE)
_NAMES = re.compile(
    r"(?i:(tests?|conftest)\.\w+|test[_-].*|.*[._-](tests?|spec|unittest|cy)\.\w+)"
    r"|(Test[A-Z]\w*|\w+(Tests?|TestCase|Spec)|\w*[a-z0-9]IT)\.(java|kt|scala|groovy|cs|fs|php|swift|m)"
)


def is_test(path: str) -> bool:
    """Tell from its path whether a file holds tests, or fixtures and data for them."""
    return bool(_FOLDERS.search(path) or _NAMES.fullmatch(path.rpartition("/")[2]))
