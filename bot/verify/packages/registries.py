"""Asks a project's own registry how old a package is and where its source is."""

import asyncio
import json
import os
import re
import shlex
from collections import Counter
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date
from pathlib import PurePosixPath
from typing import Any

from bot.core.data.packages import NewPackage
from bot.core.secrets.redaction import clean_environment, strip_secret_settings
from bot.git.repo import Repo
from bot.sandbox.toolchains import Toolchains
from bot.verify.packages.dependencies import (
    Ecosystem,
    find_ecosystem,
    find_sections,
    is_plain_name,
    look_up,
    parse_manifest,
    read_text,
)
from bot.verify.packages.projects import Manifests

SECONDS = 20
_PYPI = "https://pypi.org/simple"
_CRATES_IO = "https://index.crates.io"
_URL = re.compile(r"(?:git\+)?((?:https?|git|ssh)://[\w.:@/~%+-]{1,200}?)(?:\.git)?/?")
_INDEX_SETTING = re.compile(
    r"(?m)^(?:(?:--)?index-url|-i|\[\[(?:tool\.\w+\.)?(?:index|source)\]\][^\[]*?url)"
    r"""[ ="']+(http[^\s"']+)"""
)
_GITHUB_SHORTHAND = re.compile(r"^(github:|git@github\.com:)?(?=[\w.-]+/[\w.-]+$)")
_SOURCE_LINK = re.compile(r"(?i)source|repo|code|github")


@dataclass(frozen=True)
class Registries:
    """The registries of a commit's projects. Their settings come from that commit, never from a change."""

    repo: Repo
    manifests: Manifests
    run: Callable[[str], Awaitable[str]]
    """Runs shell code in a checkout of the commit, and returns its output."""

    async def describe(self, package: NewPackage) -> NewPackage:
        """Return the package with its age and repository, as far as its registry gives them."""
        ecosystem = find_ecosystem(package.manifest)
        if not (ecosystem and is_plain_name(ecosystem, package.name)):
            return package
        ask = {
            Ecosystem.NODE: self._ask_npm,
            Ecosystem.PYTHON: self._ask_python_index,
            Ecosystem.RUST: self._ask_cargo,
            Ecosystem.GO: self._ask_go,
        }[ecosystem]
        times, links = await ask(package)
        urls = (_URL.fullmatch(link) for link in links if isinstance(link, str))
        repository = next((url[1] for url in urls if url), "")
        return replace(package, published=_find_earliest(times), repository=repository)

    async def _ask_npm(self, package: NewPackage) -> tuple[list[Any], list[Any]]:
        folder = self._find_outermost(package, ".yarnrc.yml")
        command = "npm view --json --fetch-retries=0 --fetch-timeout=20000 --workspaces=false"
        command = "yarn npm info --json" if folder else command
        folder = folder or self._find_outermost(package, ".npmrc")
        found = _parse_json(await self._run_in(folder, f"{command} {shlex.quote(package.name)}"))
        found = found[-1] if isinstance(found, list) and found else found
        times = [time for _, time in find_sections(found, "time.*")]
        links = (str(link) for _, link in find_sections(found, "repository.url repository"))
        return times, [_GITHUB_SHORTHAND.sub("https://github.com/", link) for link in links]

    async def _ask_python_index(self, package: NewPackage) -> tuple[list[Any], list[Any]]:
        index = (await self._find_python_index(package)).rstrip("/")
        listing, details = map(
            _parse_json,
            await asyncio.gather(
                _fetch(f"{index}/{package.name}/", "application/vnd.pypi.simple.v1+json"),
                _fetch(f"{index.removesuffix('/simple')}/pypi/{package.name}/json"),
            ),
        )
        lists = [look_up(listing, "files"), *(files for _, files in find_sections(details, "releases.*"))]
        files = [file for each in lists if isinstance(each, list) for file in each]
        times = [look_up(file, "upload-time") or look_up(file, "upload_time") for file in files]
        links = list(find_sections(details, "info.project_urls.* info.home_page"))
        sources = [link for keys, link in links if _SOURCE_LINK.search(keys[-1])]
        return times, sources + [link for keys, link in links if "home" in keys[-1].lower()]

    async def _find_python_index(self, package: NewPackage) -> str:
        """Return the index that the lock file mostly uses, or else the one in the settings, or PyPI."""
        locked = re.findall(
            r'(?:registry|type = "legacy"\s+url) = "(http[^"]+)"',
            await self._read_nearest(package, "uv.lock") + await self._read_nearest(package, "poetry.lock"),
        )
        if locked:
            return str(Counter(locked).most_common(1)[0][0])
        for name in ("UV_DEFAULT_INDEX", "UV_INDEX_URL", "PIP_INDEX_URL"):
            if url := os.environ.get(name):
                return strip_secret_settings(url)
        own = await read_text(self.repo, self.manifests.get(package.manifest))
        settings = "\n".join(
            [own, await self._read_nearest(package, "uv.toml"), _read_home_settings("pip", "uv")]
        )
        found = _INDEX_SETTING.search(settings)
        return found[1] if found else _PYPI

    async def _ask_cargo(self, package: NewPackage) -> tuple[list[Any], list[Any]]:
        texts = [_read_home_settings(".cargo"), await self._read_nearest(package, ".cargo/config.toml")]
        settings: dict[str, Any] = {}
        for text in texts:
            settings |= {
                keys[1]: v
                for keys, v in find_sections(parse_manifest("config.toml", text), "source.* registries.*")
            }
        index, option = _CRATES_IO, ""
        if mirror := look_up(settings, "crates-io", "replace-with"):
            source = look_up(settings, mirror, "registry") or look_up(settings, mirror, "index")
            index, option = str(source).removeprefix("sparse+"), " --registry crates-io"
        name = package.name.lower()
        folder = {1: "1", 2: "2", 3: f"3/{name[0]}"}.get(len(name), f"{name[:2]}/{name[2:4]}")
        rows = (await _fetch(f"{index.rstrip('/')}/{folder}/{name}")).splitlines()
        info = await self._run_in(self._find_outermost(package, "Cargo.toml"), f"cargo info{option} {name}")
        return [look_up(_parse_json(row), "pubtime") for row in rows], re.findall(
            r"(?m)^repository: (\S+)", info
        )

    async def _ask_go(self, package: NewPackage) -> tuple[list[Any], list[Any]]:
        name, query = shlex.quote(package.name), "cd /; go list -m -json"
        versions = look_up(
            _parse_json(await self.run(f"{query} -versions {name}@latest 2>/dev/null")), "Versions"
        )
        first = versions[0] if isinstance(versions, list) and versions else package.version
        found = _parse_json(await self.run(f"{query} {name}@{shlex.quote(str(first))} 2>/dev/null"))
        return [look_up(found, "Time")], [look_up(found, "Origin", "URL"), f"https://{package.name}"]

    def _find_outermost(self, package: NewPackage, name: str) -> PurePosixPath | None:
        folders = reversed(PurePosixPath(package.manifest).parents)
        return next((folder for folder in folders if str(folder / name) in self.manifests), None)

    async def _read_nearest(self, package: NewPackage, name: str) -> str:
        files = (self.manifests.get(str(folder / name)) for folder in PurePosixPath(package.manifest).parents)
        return await read_text(self.repo, next(filter(None, files), None))

    async def _run_in(self, folder: PurePosixPath | None, command: str) -> str:
        enter = shlex.quote(f"./{folder or ''}")
        return await self.run(f"cd {enter} && {command} 2>/dev/null")


def _read_home_settings(*folders: str) -> str:
    settings = Toolchains(clean_environment()).read_settings()
    return "\n".join(text for path, text in settings if path.parent.name.endswith(folders))


async def _fetch(url: str, accept: str = "application/json") -> str:
    """Return a page's text, or nothing if it cannot be had. No credential is sent."""
    import httpx2  # It takes long to import, and most runs add no package.

    with suppress(httpx2.HTTPError, httpx2.InvalidURL):
        async with httpx2.AsyncClient(timeout=SECONDS, follow_redirects=True) as client:
            return (await client.get(url, headers={"Accept": accept})).raise_for_status().text
    return ""


def _parse_json(text: str) -> Any:
    with suppress(ValueError):
        return json.loads(text)
    return None


def _find_earliest(times: Iterable[object]) -> date | None:
    days = []
    for time in times:
        with suppress(ValueError):
            days.append(date.fromisoformat(str(time)[:10]))
    return min(days, default=None)
