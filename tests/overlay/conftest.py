import pytest


@pytest.fixture(autouse=True)
def no_routines_on_disk(monkeypatch):
    """Some of these tests change how routines are written, which no later run may inherit."""
    monkeypatch.setenv("CIPHERMILL_ROUTINE_BYTES", "0")
