"""What the repository says about a change's files: their toolchain, and the files that change with them."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence

from bot.core.testfiles import is_test
from bot.git.content.objects import PLAIN_MODES
from bot.git.files.paths import parents
from bot.git.repo import Repo
from bot.syntax.file_kinds import is_lock_file, is_program, is_prose
from bot.syntax.languages import detect_grammar

MAX_COMMIT_FILES = 20
"""A commit that changes more files than this says little about which of them belong together."""
MIN_SHARED_COMMITS, MIN_SHARE = 4, 0.75
MAX_ROWS = 6

_NODE = {
    "package.json": r'"node"\s*:\s*"[^"]*"|"type"\s*:\s*"(module|commonjs)"|"typescript"\s*:\s*"[^"]*"',
    ".nvmrc": r"^\S+",
    "tsconfig.json": r'"(target|strict)"\s*:\s*[^,\s]+',
}
_JVM = {
    "pom.xml": r"<(maven\.compiler\.\w+|java\.version|release)>[^<]+",
    **dict.fromkeys(
        ("build.gradle", "build.gradle.kts"), r"(sourceCompatibility|JavaLanguageVersion|jvmToolchain).*"
    ),
}
_C = {"CMakeLists.txt": r"C(XX)?_STANDARD\s+\d+|-std=[\w+]+", "Makefile": r"-std=[\w+]+"}
VERSION_PATTERNS = {
    "python": {
        "pyproject.toml": r"^(requires-python|python)\s*=.*",
        **dict.fromkeys(("setup.cfg", "setup.py"), r"python_requires\s*=.*"),
        ".python-version": r"^\d\S*",
    },
    "go": {"go.mod": r"^(go|toolchain) .*"},
    "rust": {"Cargo.toml": r"^(edition|rust-version)\s*=.*", "rust-toolchain.toml": r"^channel\s*=.*"},
    "ruby": {".ruby-version": r"^\S+"},
    "php": {"composer.json": r'"php"\s*:\s*"[^"]*"'},
    **dict.fromkeys(("javascript", "typescript", "tsx"), _NODE),
    **dict.fromkeys(("java", "kotlin"), _JVM),
    **dict.fromkeys(("c", "cpp"), _C),
}
"""By grammar and file name, what states the version of the language or its tools."""


async def list_toolchain_versions(repo: Repo, commit: str, paths: Iterable[str]) -> list[str]:
    """List the version statements in the manifests above these files."""
    files = await repo.files(commit)
    patterns = {
        f"{folder}/{name}".removeprefix("/"): pattern
        for path in paths
        for folder in ("", *parents(path))
        for name, pattern in VERSION_PATTERNS.get(detect_grammar(path) or "", {}).items()
    }
    rows = []
    for path, pattern in patterns.items():
        if path in files and files[path].mode in PLAIN_MODES:
            text = (await repo.read(files[path].blob)).decode("utf-8-sig", errors="replace")
            rows += [
                f"{path}: {found[0].strip()[:100]}" for found in re.finditer(pattern, text, re.MULTILINE)
            ]
    return list(dict.fromkeys(rows))[:MAX_ROWS]


def find_untouched_partners(
    commits: Iterable[Sequence[str]], changed: Collection[str], present: Mapping[str, object]
) -> dict[str, list[str]]:
    """By changed file, describe the files that most of its commits changed too, and this change does not."""
    together: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for paths in commits:
        for path in paths if len(paths) <= MAX_COMMIT_FILES else ():
            if path in changed and is_program(path) and not is_test(path):
                together[path].update(paths)
    return {
        path: [
            f"{other} is unchanged, though it changed in {count} of the last {counts[path]} commits to {path}"
            for other, count in counts.most_common(MAX_ROWS)
            if count >= max(MIN_SHARED_COMMITS, MIN_SHARE * counts[path])
            and other in present
            and not (other in changed or is_prose(other) or is_lock_file(other) or is_test(other))
        ]
        for path, counts in together.items()
    }
