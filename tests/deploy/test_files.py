"""The deployment files pass their own tools' checks, and agree with the service's settings."""

import json
import os
import re
import subprocess
import sys
import tarfile
from pathlib import Path
from unittest.mock import patch
from urllib.parse import urlsplit

import httpx
import kubernetes_validate
import pytest
import yaml
from dockerfile_parse import DockerfileParser

from ciphermill_service.api.app import bare_app
from ciphermill_service.settings import Settings
from tests.deploy.clean_root import build_context
from tests.deploy.smoke import API_KEY, CHECKOUT
from tests.support.servers import S3

DEPLOY = CHECKOUT / "deploy"
IMAGE = DockerfileParser(str(CHECKOUT / "Dockerfile"))
COMPOSE = ["docker-compose", "-f", DEPLOY / "compose.yaml", "--env-file", os.devnull, "config"]
SECRETS = ("CIPHERMILL_API_KEY", "POSTGRES_PASSWORD", "S3_SECRET_KEY", "GRAFANA_PASSWORD")


def settings_from(variables):
    """The settings that these variables give, none of them misspelt."""
    own = {name: value for name, value in variables.items() if name.startswith("CIPHERMILL_")}
    assert {name.removeprefix("CIPHERMILL_").lower() for name in own} <= set(Settings.model_fields)
    with patch.dict(os.environ, own, clear=True):
        return Settings()


def test_the_dockerfile(validate):
    # DL3008 wants Debian's packages pinned, but Debian removes a version once it is superseded.
    assert validate("hadolint", "--ignore", "DL3008", CHECKOUT / "Dockerfile") == ""
    last = {step["instruction"]: step["value"] for step in IMAGE.structure}
    settings = settings_from(IMAGE.envs)
    assert IMAGE.is_multistage
    assert int(last["USER"].partition(":")[0]) > 0
    assert (last["EXPOSE"], last["VOLUME"]) == (str(settings.port), str(settings.data_dir))
    assert "/healthz" in last["HEALTHCHECK"]


def test_the_build_context_has_the_sources_and_nothing_private():
    with build_context(CHECKOUT) as context, tarfile.open(fileobj=context) as archive:
        names = archive.getnames()
    assert {"core/kernels/Cargo.lock", "hdl/rtl/mill_top.sv", "pyproject.toml"} <= set(names)
    assert [name for name in names if re.search(r"(^|/)(\.env|\.git|target)$|\.so$", name)] == []


def test_compose(validate):
    stack = validate(*COMPOSE, "--format=json", **dict.fromkeys(SECRETS, API_KEY))
    services = json.loads(stack)["services"]
    [scrape] = yaml.safe_load((DEPLOY / "prometheus.yaml").read_text())["scrape_configs"]
    [targets] = scrape["dns_sd_configs"]
    for name in ("api", "worker"):
        settings = settings_from(IMAGE.envs | services[name]["environment"])
        assert float(services[name]["stop_grace_period"].removesuffix("s")) > settings.drain_s
        assert name in targets["names"]
        assert settings.metrics_port == targets["port"]
        assert None not in (settings.ledger_url, settings.queue_url, settings.store_url)
    for service in services.values():
        assert all(port["host_ip"] == "127.0.0.1" for port in service.get("ports", ()))
        bound = [each["source"] for each in service.get("volumes", ()) if each["type"] == "bind"]
        assert all(Path(source).is_file() for source in bound)


@pytest.mark.parametrize("missing", SECRETS)
def test_compose_has_no_default_secret(tools, missing):
    given = {name: API_KEY for name in SECRETS if name != missing}
    run = subprocess.run(COMPOSE, env=tools | given, capture_output=True, text=True)
    assert run.returncode != 0
    assert missing in run.stderr


def test_kubernetes(validate):
    resources = list(yaml.safe_load_all(validate("kustomize", "build", DEPLOY / "kubernetes")))
    for resource in resources:
        kubernetes_validate.validate(resource, kubernetes_validate.latest_version(), strict=True)

    [shared] = (each["data"] for each in resources if each["kind"] == "ConfigMap")
    [service] = (each["spec"] for each in resources if each["kind"] == "Service")
    api, worker = (each["spec"]["template"] for each in resources if each["kind"] == "Deployment")
    assert service["selector"] == api["metadata"]["labels"]
    pause = api["spec"]["containers"][0]["lifecycle"]["preStop"]["exec"]["command"]
    assert pause[0] == "sleep"
    assert 0 < int(pause[1]) < api["spec"]["terminationGracePeriodSeconds"] - 5

    [scaler] = (each["spec"] for each in resources if each["kind"] == "HorizontalPodAutoscaler")
    [scaled] = (
        each["spec"]
        for each in resources
        if (each["kind"], each["metadata"]["name"])
        == (scaler["scaleTargetRef"]["kind"], scaler["scaleTargetRef"]["name"])
    )
    assert scaled["template"] == worker
    assert "replicas" not in scaled, "each `kubectl apply` would undo the scaling"
    adapter = yaml.safe_load((DEPLOY / "kubernetes/prometheus-adapter.yaml").read_text())
    assert [each["external"]["metric"]["name"] for each in scaler["metrics"]] == [
        rule["name"]["as"] for rule in adapter["rules"]["external"]
    ]

    routes = bare_app().openapi()["paths"]
    for pod in (api["spec"], worker["spec"]):
        [container] = pod["containers"]
        own = {each["name"]: each.get("value", "1") for each in container.get("env", ())}
        settings = settings_from(IMAGE.envs | shared | own)
        assert pod["securityContext"]["runAsNonRoot"]
        assert not pod["enableServiceLinks"]
        assert pod["terminationGracePeriodSeconds"] > settings.drain_s
        ports = {each["name"]: each["containerPort"] for each in container["ports"]}
        assert ports.items() <= {"http": settings.port, "metrics": settings.metrics_port}.items()
        for probe in (value["httpGet"] for key, value in container.items() if "Probe" in key):
            assert probe["port"] in ports
            assert probe["path"] in routes


def test_the_systemd_unit(validate, tmp_path):
    unit = (DEPLOY / "systemd/ciphermill-worker.service").read_text()
    here = tmp_path / "ciphermill-worker.service"
    here.write_text(unit.replace("/opt/ciphermill/bin", str(Path(sys.executable).parent)))
    assert validate("systemd-analyze", "verify", "--recursive-errors=no", here) == ""

    assignments = unit + (DEPLOY / "systemd/worker.env").read_text()
    variables = dict(re.findall(r"^(?:Environment=)?([A-Z_]+)=(.*)", assignments, re.MULTILINE))
    assert variables.pop("CIPHERMILL_BITSTREAM").endswith(".bit")  # the overlay's, not a setting
    settings = settings_from(variables)
    assert settings.queue_url is not None
    assert int(re.search(r"TimeoutStopSec=(\d+)", unit)[1]) > settings.drain_s


def test_the_s3_server_of_compose_takes_its_key_and_no_other(validate, monkeypatch):
    stack = validate(*COMPOSE, "--format=json", **dict.fromkeys(SECRETS, "test"))
    service = json.loads(stack)["services"]["s3"]
    for name, value in service["environment"].items():
        monkeypatch.setenv(name, value.replace("ciphermill", "test"))

    class AsInCompose(S3):
        def command(self):
            """Later flags win, and move it to free ports on loopback and a folder of its own."""
            program, *flags = super().command()
            place = [flag for flag in flags if re.search(r"-dir=|\.port|Socket=", flag)]
            return [program, *service["command"], *place, "-s3.ip.bind=127.0.0.1"]

    with AsInCompose() as s3, httpx.Client(trust_env=False, timeout=60) as http:
        url = s3.environment["AWS_ENDPOINT"]
        assert http.get(url + urlsplit(service["healthcheck"]["test"][-1]).path).is_success
        assert http.get(f"{url}/ciphermill/ready").status_code == 403
