"""Searches a tree or a folder with `git grep`."""

import os
import re
from pathlib import Path

from bot.git.errors import GitError, TreeError
from bot.git.repo import Environment, Repo
from bot.workspace.trees import GrepHits

MAX_OUTPUT_BYTES = 16 * 2**20
MAX_GLOBS = 256

_FILE = re.compile(rb"([^\0]*)\0.*\n(?:\1\0.*\n)*+")
"""The rows of one file, each of which starts with its name."""
_BRACES = re.compile(r"\{([^{}]*,[^{}]*)\}")
_PLAIN_OUTPUT = ("--no-color", "--no-column", "--no-textconv", "-z", "-n", "-I")


async def grep(
    repo: Repo, regex: str, path: str, glob: str, *, source: str | None, cwd: Path, env: Environment
) -> GrepHits:
    """Return the lines that match a regular expression, under `path` and in files that match `glob`.

    `source` is a tree's id, `--untracked`, `--no-index`, or None for the tracked files of `cwd`.
    """
    if "\0" in regex + glob or "\n" in regex:
        raise TreeError("A search matches within one line, so it cannot hold a line break or NUL.")
    # PCRE takes the CR of a CRLF file for text, which would keep `$` from matching.
    # Git 2.34 reads files as UTF-8 only if the pattern is not ASCII, hence the comment with an accent.
    command = ("grep", *_PLAIN_OUTPUT, "-P", "-e", f"(*ANYCRLF)(?#é){regex}", *filter(None, [source]))
    try:
        output = await repo.git(
            *command,
            "--",
            *_build_pathspecs(path, glob),
            cwd=cwd,
            env={**env, "GIT_LITERAL_PATHSPECS": "0", "LC_ALL": "C.UTF-8"},
            ok=(0, 1),
            limit=MAX_OUTPUT_BYTES,
        )
    except (GitError, UnicodeEncodeError) as error:
        raise TreeError(f"Cannot search for {regex!r}: {str(error).rpartition(': ')[2]}") from error
    if len(output) == MAX_OUTPUT_BYTES:
        raise TreeError(f"Over {MAX_OUTPUT_BYTES >> 20} MiB of lines match. Narrow the pattern or the path.")
    return await repo.thread(_group_by_file, output, f"{source}:" if source else "")


def _group_by_file(output: bytes, prefix: str) -> GrepHits:
    printed = {}
    for found in _FILE.finditer(output):
        rows, name = found[0], found[1]
        printed[os.fsdecode(name).removeprefix(prefix)] = rows[len(name) :].replace(b"\n%b\0" % name, b"\n\0")
    return GrepHits(printed)


def _build_pathspecs(path: str, glob: str) -> list[str]:
    """Turn a path and glob into git pathspecs. One that starts with `!` names the files to leave out.

    As in .gitignore, a glob with no slash matches anywhere.
    """
    whole = [f":(literal){path}"] if path else []
    if not glob:
        return whole
    negated, glob = glob.startswith("!"), glob.removeprefix("!")
    folder = re.sub(r"[*?\[\\]", r"\\\g<0>", f"{path}/") if path else ""
    globs = [
        one.removeprefix("./").lstrip("/") if "/" in one.rstrip("/") else f"**/{one}"
        for one in expand_braces(glob)
    ]
    if any(".." in one.split("/") for one in globs):
        raise TreeError(f"{glob} leads outside the folder that is searched.")
    globs = [one if one.startswith(folder) else folder + one for one in globs]
    if negated:
        return whole + [f":(glob,exclude){one.rstrip('/')}{below}" for one in globs for below in ("", "/**")]
    return [f":(glob){one}**" if one.endswith("/") else f":(glob){one}" for one in globs]


def expand_braces(glob: str) -> list[str]:
    """Expand a glob such as `*.{ts,tsx}` into one glob for each choice, since git has no braces."""
    done: list[str] = []
    pending = [glob]
    while pending:
        one = pending.pop()
        if braces := _BRACES.search(one):
            pending += [
                one[: braces.start()] + choice + one[braces.end() :] for choice in braces[1].split(",")
            ]
        else:
            done.append(one)
        if len(done) > MAX_GLOBS:
            raise TreeError(f"The glob has over {MAX_GLOBS} alternatives.")
    return done[::-1]
