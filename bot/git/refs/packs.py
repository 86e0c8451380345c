"""Copies refs/wf-bot/ and wf-bot's branches from one clone to another."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from bot.git.errors import GitError
from bot.git.refs import PREFIX, list_branches, read_ref, update
from bot.git.repo import Repo


@dataclass(frozen=True)
class Pack:
    """A git pack file, and the refs that point into it."""

    refs: dict[str, str]
    objects: bytes


async def pack(repo: Repo) -> list[Pack]:
    """Make one pack of the runs' blobs, and one of the branches without the history that HEAD has."""
    rows = await repo.line("for-each-ref", "--format=%(objecttype) %(refname) %(objectname)", "refs/wf-bot/")
    kept = {ref: name for kind, ref, name in map(str.split, rows.splitlines()) if kind != "commit"}
    heads = {f"refs/heads/{name}": commit for name, commit in (await list_branches(repo, PREFIX)).items()}
    return [await _pack_refs(repo, kept), await _pack_refs(repo, heads, "^HEAD")]


async def unpack(repo: Repo, packs: Sequence[Pack]) -> None:
    """Import packs and create their missing refs. Skip a pack whose history this clone lacks."""
    for each in (each for each in packs if each.refs):
        try:
            await repo.git("index-pack", "--stdin", "--strict", input=each.objects)
        except GitError:
            continue
        new = [f"create {ref} {name}" for ref, name in each.refs.items() if not await read_ref(repo, ref)]
        await update(repo, *new)


async def _pack_refs(repo: Repo, refs: Mapping[str, str], *others: str) -> Pack:
    wanted = "".join(f"{name}\n" for name in (*refs.values(), *others)).encode()
    return Pack(dict(refs), await repo.git("pack-objects", "--quiet", "--revs", "--stdout", input=wanted))
