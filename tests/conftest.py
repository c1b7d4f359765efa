import pytest

from tests.support.api import InProcessApi
from tests.support.browser import browser, host_site  # noqa: F401
from tests.support.cluster import new_cluster  # noqa: F401
from tests.support.console import console_owner, open_console  # noqa: F401
from tests.support.model_server import model_server  # noqa: F401
from tests.support.needs import embedder  # noqa: F401
from tests.support.server import new_server, server  # noqa: F401


def pytest_collection_modifyitems(items):
    for item in items:
        if "installation" in item.fixturenames:
            item.add_marker(pytest.mark.django_db(transaction=True, databases="__all__"))


@pytest.hookimpl(wrapper=True, specname="pytest_collection_modifyitems")
def pytest_browser_tests_last(items):
    """Playwright keeps an event loop running in this thread, and Django won't query under one."""
    result = yield
    items.sort(key=lambda item: "browser" in item.fixturenames)
    return result


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
def installation(transactional_db, settings):
    """Both databases, empty but for what a first start makes."""
    import tsuzuki.celery  # noqa: F401
    from memory.installation import open_installation

    settings.MEMORY_MODEL = "builtin"
    settings.ALLOWED_PRIVATE_HOSTS = ["127.0.0.1"]
    open_installation()


@pytest.fixture
def site(installation):
    from memory.sites import create_site

    return create_site(name="Test shop", origins=["https://shop.example"])


@pytest.fixture
def api(site):
    from chat.api.keys import create_api_key

    return InProcessApi(site, create_api_key(site)[1])
