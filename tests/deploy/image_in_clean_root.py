"""`make test-clean-root`: builds the image's files with no engine, and runs the service in them."""

import shutil
import subprocess

import psutil
import pytest

from tests.deploy import clean_root
from tests.deploy.smoke import API_KEY, CHECKOUT, check_service
from tests.support.servers import free_port


@pytest.fixture(scope="module")
def image(tmp_path_factory):
    folder = tmp_path_factory.mktemp("roots")
    try:
        yield clean_root.build(CHECKOUT, folder)
    finally:
        shutil.rmtree(folder)


def entrypoint(image, **settings):
    """As in Compose and Kubernetes, only the volume and /tmp can be written."""
    arguments = image.exec_form("ENTRYPOINT") + image.exec_form("CMD")
    return image.command(arguments, settings, writable=[image.config["VOLUME"], "/tmp"])


def test_it_runs_a_job_as_an_ordinary_user(image):
    port = free_port()
    # It shares this machine's network, so it stays on loopback.
    place = {"CIPHERMILL_HOST": "127.0.0.1", "CIPHERMILL_PORT": port}
    health_check = image.command(image.exec_form("HEALTHCHECK"), place)
    assert subprocess.run(health_check, capture_output=True).returncode == 1
    with subprocess.Popen(entrypoint(image, **place, CIPHERMILL_API_KEY=API_KEY)) as service:
        try:
            check_service(port)
            assert subprocess.run(health_check).returncode == 0
            first = psutil.Process(service.pid)
            assert {each.uids().effective for each in (first, *first.children(True))} == {10001}
        finally:
            service.terminate()
    assert service.returncode == 0


def test_it_does_not_start_without_a_key(image):
    run = subprocess.run(entrypoint(image), capture_output=True, text=True, timeout=300)
    assert run.returncode != 0
    assert "CIPHERMILL_API_KEY" in run.stderr


def test_it_has_the_postgresql_driver_and_no_compiler(image):
    subprocess.run(image.command(["python", "-c", "import psycopg"], {}), check=True)
    assert not any(image.path(f"/usr/bin/{name}").exists() for name in ("cc", "cargo", "rustc"))
