from tests.support.installations import either, scaled  # noqa: F401
