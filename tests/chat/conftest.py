import pytest

from tests.support.socket import ORIGIN, Visitor


@pytest.fixture
def shop(server):
    return server.create_site([ORIGIN])


@pytest.fixture
def connect(server, shop):
    """Opens sockets to the shop, and closes them afterwards."""
    opened = []

    def open_socket(site=shop, **options):
        opened.append(Visitor(server, site, **options))
        return opened[-1]

    yield open_socket
    for visitor in opened:
        visitor.socket.close()
