from tests.git.conftest import checkouts, open_repo, repo, trap  # noqa: F401
