"""`make test-docker`: builds and runs the image on the engine that the environment names."""

import docker

from tests.deploy.smoke import API_KEY, CHECKOUT, check_service
from tests.support.servers import wait_for


def test_the_image_runs_a_job_as_an_ordinary_user():
    engine = docker.from_env(timeout=3600)
    image, _ = engine.images.build(path=str(CHECKOUT), tag="ciphermill:smoke", forcerm=True)
    container = engine.containers.run(
        image.id,
        detach=True,
        environment={"CIPHERMILL_API_KEY": API_KEY},
        ports={"8000/tcp": ("127.0.0.1", None)},
        read_only=True,
        tmpfs={"/tmp": ""},
        cap_drop=["ALL"],
    )

    def refreshed():
        container.reload()
        assert container.status != "exited"
        return container

    try:
        wait_for(lambda: refreshed().health == "healthy", "the health check", timeout=300)
        check_service(container.ports["8000/tcp"][0]["HostPort"])
        assert container.exec_run(["id", "-u"]).output == b"10001\n"
        container.stop(timeout=60)
        assert container.wait()["StatusCode"] == 0
    finally:
        print(container.logs().decode())
        container.remove(force=True, v=True)
