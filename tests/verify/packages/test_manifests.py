import pytest

from bot.verify.packages.manifests import is_manifest


@pytest.mark.parametrize(
    "path", ["uv.lock", "web/package-lock.json", "bun.lockb", "go.sum", "go.work.sum", "conda-lock.yml"]
)
def test_a_lock_file_says_what_must_be_installed(path):
    assert is_manifest(path)


@pytest.mark.parametrize("path", ["src/lock.py", "data/block.json", "clock.yml"])
def test_a_name_that_only_resembles_one_does_not(path):
    assert not is_manifest(path)
