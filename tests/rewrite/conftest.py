from tests.sites.conftest import repo

__all__ = ["repo"]
