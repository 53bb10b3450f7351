import pytest

import ciphermill


@pytest.fixture(scope="session")
def local():
    with ciphermill.Local(threads=1) as local:
        yield local
