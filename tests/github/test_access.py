import pytest

from bot.core.errors import Refused
from bot.core.secrets.redaction import redact
from bot.github.access import find_access


@pytest.mark.parametrize(
    ("origin", "api_url"),
    [
        ("https://github.com/acme/my.app.git", "https://api.github.com"),
        ("https://me:secret@GitHub.com/acme/my.app/", "https://api.github.com"),
        ("git@github.com:acme/my.app.git", "https://api.github.com"),
        ("ssh://git@ssh.github.com:443/acme/my.app", "https://api.github.com"),
        ("http://github.com/acme/my.app", "https://api.github.com"),
        ("acme@acme.ghe.com:acme/my.app.git", "https://api.acme.ghe.com"),
    ],
)
async def test_the_origin_names_the_api_and_the_repository(monkeypatch, origin, api_url):
    monkeypatch.setenv("GH_TOKEN", " a-pasted-token\r\n")
    access = await find_access(origin)
    assert (access.api_url, access.repository, access.token) == (api_url, "acme/my.app", "a-pasted-token")
    assert access.token not in repr(access)


@pytest.mark.parametrize(
    ("origin", "variables", "message"),
    [
        (None, {}, "Set GITHUB_REPOSITORY"),
        ("/srv/git/app.git", {}, "Set GITHUB_REPOSITORY"),
        (None, {"GITHUB_REPOSITORY": "app"}, "must be OWNER/NAME"),
        ("git@github.com-work:acme/app", {}, "SSH alias"),
        ("git@github.com:acme/app", {"GITHUB_API_URL": "example.com"}, "must be a URL"),
        ("git@github.com:acme/app", {"GITHUB_API_URL": "http://git.example.com/api/v3"}, "must use https"),
        (
            "git@gitlab.com:acme/team/app",
            {"GITHUB_TOKEN": "t"},
            "GitLab .gitlab.com., which is not supported yet",
        ),
        ("https://git.example.com/acme/app", {"GITHUB_TOKEN": "t"}, "set GH_HOST=git.example.com"),
        ("https://git.example.com/acme/app", {"GH_ENTERPRISE_TOKEN": "t"}, "no token is known"),
        ("https://notghe.com/acme/app", {"GH_TOKEN": "t"}, "no token is known"),
        ("git@a.example.com:acme/app", {"GH_HOST": "b.example.com", "GH_ENTERPRISE_TOKEN": "t"}, "no token"),
        ("git@a.example.com:acme/app", {"GH_HOST": "a.example.com", "GH_TOKEN": "t"}, "GH_ENTERPRISE_TOKEN"),
        ("git@github.com:acme/app", {"GH_ENTERPRISE_TOKEN": "t"}, "Set GITHUB_TOKEN"),
        ("git@github.com:acme/app", {}, "no token.*gh auth login"),
        ("git@github.com:acme/app", {"GITHUB_TOKEN": "two words"}, "Copy it again"),
    ],
)
async def test_what_is_missing_is_named(monkeypatch, tmp_path, origin, variables, message):
    for name, value in (variables | {"PATH": str(tmp_path)}).items():
        monkeypatch.setenv(name, value)
    with pytest.raises(Refused, match=message):
        await find_access(origin)


async def test_a_token_from_gh_is_for_the_right_host_and_is_redacted(monkeypatch, tmp_path):
    (tmp_path / "gh").write_text('#!/bin/sh\necho "token-for-$4"\n')
    (tmp_path / "gh").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    token = (await find_access("git@git.example.com:acme/app")).token
    assert token == "token-for-git.example.com"
    assert token not in redact(token)


@pytest.mark.parametrize(
    ("origin", "variables", "api_url"),
    [
        ("ssh://git@example.com:2222/acme/app.git", {"GH_HOST": "Example.com"}, "https://example.com/api/v3"),
        (
            "https://example.com:8443/acme/app",
            {"GH_HOST": "example.com:8443"},
            "https://example.com:8443/api/v3",
        ),
        ("http://example.com/acme/app", {"GH_HOST": "example.com"}, "https://example.com/api/v3"),
        ("git@work:acme/app", {"GITHUB_API_URL": "https://example.com/api/v3"}, "https://example.com/api/v3"),
    ],
)
async def test_a_server_that_the_user_names_gets_the_enterprise_token(
    monkeypatch, origin, variables, api_url
):
    for name, value in (variables | {"GITHUB_TOKEN": "public", "GH_ENTERPRISE_TOKEN": "enterprise"}).items():
        monkeypatch.setenv(name, value)
    access = await find_access(origin)
    assert (access.api_url, access.token) == (api_url, "enterprise")


async def test_gh_cannot_hand_back_a_variable_as_the_token_of_any_host(monkeypatch, tmp_path):
    (tmp_path / "gh").write_text('#!/bin/sh\necho "$GH_ENTERPRISE_TOKEN$GH_TOKEN"\n')
    (tmp_path / "gh").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("GH_ENTERPRISE_TOKEN", "for-another-server")
    with pytest.raises(Refused, match="no token is known"):
        await find_access("git@git.example.com:acme/app")
