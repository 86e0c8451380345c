import json

import pytest

from bot.core.secrets.redaction import clean_environment, redact, register_secret, strip_secret_settings


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *((name, "x") for name in ("OPENAI_API_KEY", "GH_TOKEN", "PGPASSWORD", "npm_config__authToken")),
        *((name, "x") for name in ("SSH_AUTH_SOCK", "GITHUB_ENV", "ACTIONS_RUNTIME_URL", "GIT_DIR")),
        ("DATABASE_URL", "postgres://me:dummy@localhost/db"),
        ("INNOCENT", "ghp_" + "a" * 36),
    ],
)
def test_a_secret_is_withheld_unless_it_is_handed_over_by_name(monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    assert name not in clean_environment()
    assert clean_environment([name])[name] == value


@pytest.mark.parametrize("name", ["PYTHONPATH", "TOKENIZERS_PARALLELISM", "GIT_AUTHOR_NAME", "PWD", "CI"])
def test_an_ordinary_variable_is_kept(monkeypatch, name):
    monkeypatch.setenv(name, "x")
    assert clean_environment()[name] == "x"


def test_our_key_is_withheld_under_any_name(monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "dummy-value")
    monkeypatch.setenv("HEADER", "Bearer dummy-value")
    assert "HEADER" not in clean_environment()


def test_secrets_are_redacted_and_ordinary_words_are_not(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "ollama")
    monkeypatch.setenv("DB_PASSWORD", "postgres")
    monkeypatch.setenv("DEPLOY_TOKEN", "dummy-4711")
    register_secret("from-the-gh-command\n")
    text = f"ollama postgres dummy-4711 from-the-gh-command ghs_{'b' * 36}"
    assert redact(text) == "ollama postgres [redacted] [redacted] [redacted]"


def test_settings_keep_their_mirror_and_lose_their_credentials():
    settings = "index-url = https://me:dummy@example.test/simple\n//example.test/:_authToken=dummy\n"
    assert strip_secret_settings(settings) == "index-url = https://example.test/simple\n"


def test_a_secret_is_found_in_json_and_in_json_within_json(monkeypatch):
    monkeypatch.setenv("DB_PASSWORD", secret := 'dummy"4711\\é')
    assert redact(json.dumps(secret)) == '"[redacted]"'
    assert json.loads(redact(json.dumps(json.dumps(secret, ensure_ascii=False)))) == '"[redacted]"'
    monkeypatch.delenv("DB_PASSWORD")
    assert redact(secret) == secret
