import pytest

import ciphermill
from tests.support.service import Service


@pytest.fixture(scope="package")
def url(tmp_path_factory):
    with Service(tmp_path_factory.mktemp("sdk")) as service:
        yield service.url


@pytest.fixture
def client(url):
    with ciphermill.Client(url) as client:
        yield client
