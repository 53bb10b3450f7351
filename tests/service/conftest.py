import pytest

from tests.service.work import Cnt, Fv
from tests.support.service import Service


@pytest.fixture(scope="package")
def service(tmp_path_factory):
    """The embedded defaults, shared by the tests that neither stop nor reconfigure it."""
    with Service(tmp_path_factory.mktemp("service"), body_timeout_s=5) as service:
        yield service


@pytest.fixture(scope="package")
def fv(service):
    return Fv(service)


@pytest.fixture(scope="package")
def cnt(service):
    return Cnt(service)
