import pytest


@pytest.fixture(params=["with vectors", "by words alone"])
def model(request):
    return request.getfixturevalue("embedder") if request.param == "with vectors" else None
