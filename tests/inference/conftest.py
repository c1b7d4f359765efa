from tests.support.model_server import model_server  # noqa: F401
from tests.support.needs import embedder  # noqa: F401
