from tests.stopping.conftest import layered, once, twin  # noqa: F401
