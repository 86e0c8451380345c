from tests.verify.conftest import shop  # noqa: F401
