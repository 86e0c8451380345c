"""Makes entries from plain content, and reads them back."""

import subprocess

from bot.core.data.changes import Entry, File


async def edits(repo, base, files):
    """Takes text or bytes for each path; None deletes it."""
    known = await repo.files(base)
    entries = []
    for path, content in sorted(files.items()):
        old, data = known.get(path), content.encode() if isinstance(content, str) else content
        new = None if data is None else File(old.mode if old else "100644", await repo.write(data))
        entries.append(Entry(path, old, new))
    return tuple(entries)


async def contents(repo, entries):
    return {entry.path: entry.new and await repo.read(entry.new.blob) for entry in entries}


def shell(command, folder):
    return subprocess.run(command, shell=True, cwd=folder, check=True, capture_output=True, text=True).stdout
