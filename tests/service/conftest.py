import pytest

from tests.service.work import Cnt, Fv
from tests.support.servers import S3, Postgres, Redis
from tests.support.service import Service


@pytest.fixture(scope="session")
def service(tmp_path_factory):
    """The embedded defaults, shared by the tests that neither stop nor reconfigure it."""
    with Service(tmp_path_factory.mktemp("service"), body_timeout_s=5) as service:
        yield service


@pytest.fixture(scope="session")
def fv(service):
    return Fv(service)


@pytest.fixture(scope="session")
def cnt(service):
    return Cnt(service)


@pytest.fixture(scope="module")
def real_parts():
    """Makes the settings of a new service on Redis, PostgreSQL and S3."""
    with Redis() as redis, Postgres() as postgres, S3() as s3:
        yield lambda: {
            "queue_url": redis.url,
            "ledger_url": postgres.new_database(),
            "store_url": s3.url,
            "environment": s3.environment,
        }
