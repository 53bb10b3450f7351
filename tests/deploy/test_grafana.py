"""Every query of the Grafana dashboard gives data, from a real Prometheus on a real service."""

import json
import re
import shutil
from contextlib import suppress

import httpx
import pytest
import yaml

from tests.deploy.smoke import CHECKOUT
from tests.service.work import Fv, cancel
from tests.support.servers import Server, wait_for
from tests.support.service import Service

PANELS = json.loads((CHECKOUT / "deploy/grafana/dashboard.json").read_text())["panels"]
QUERIES = [target for panel in PANELS for target in panel["targets"]]
# The first try ends its process, and the second its backend.
SITECUSTOMIZE = """
import os, pathlib
from ciphermill_core.evaluator.operations.int_multiply import IntMultiply

def run(self, request, run, original=IntMultiply.run):
    tried = pathlib.Path(__file__).with_name("tried")
    if not tried.exists():
        tried.touch()
        os._exit(1)
    assert run.backend.name == "gmpy2"
    return original(self, request, run)

IntMultiply.run = run
"""


class Prometheus(Server):
    def __init__(self, program, target):
        super().__init__()
        self._program = program
        config = yaml.safe_load((CHECKOUT / "deploy/prometheus.yaml").read_text())
        [scrape] = config["scrape_configs"]
        del scrape["dns_sd_configs"]  # those names exist only in Compose's network
        scrape |= {
            "static_configs": [{"targets": [target], "labels": {"namespace": "mill"}}],
            "scrape_interval": "250ms",
        }
        (self.folder / "prometheus.yml").write_text(json.dumps(config))

    def command(self):
        return [self._program, f"--web.listen-address=127.0.0.1:{self.port}"]

    def answers(self):
        with suppress(httpx.TransportError):
            return self.get("/-/ready").is_success

    def get(self, path, **query):
        url = f"http://127.0.0.1:{self.port}{path}"
        return httpx.get(url, params=query, timeout=60, trust_env=False)


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    """It has put a job back, fallen back, and ended the job."""
    folder = tmp_path_factory.mktemp("observed")
    (folder / "sitecustomize.py").write_text(SITECUSTOMIZE)
    with Service(folder, {"PYTHONPATH": str(folder)}, backends="native,gmpy2") as service:
        operand = service.upload(b"\7")
        assert service.run({"op": "int.multiply", "a": operand, "b": operand})["attempts"] == 2
        yield service


@pytest.fixture(scope="module")
def prometheus(service, tools):
    program = shutil.which("prometheus", path=tools["PATH"])
    with Prometheus(program, service.url.removeprefix("http://")) as prometheus:
        yield prometheus


@pytest.mark.parametrize("target", QUERIES, ids=[target["expr"] for target in QUERIES])
def test_a_query_gives_series_with_the_labels_of_its_legend(prometheus, target):
    def series():
        reply = prometheus.get("/api/v1/query", query=query)
        assert reply.is_success, reply.text
        return reply.json()["data"]["result"]

    # A filter that hides idle lanes would hide them all here.
    query = target["expr"].replace("$__rate_interval", "5m").removesuffix(" > 0")
    for each in wait_for(series, "a series", timeout=60):
        assert set(each["metric"]) == set(re.findall(r"{{(\w+)}}", target["legendFormat"]))


def test_the_autoscalers_metric_counts_the_jobs_that_need_a_worker(service, prometheus):
    values = yaml.safe_load((CHECKOUT / "deploy/kubernetes/prometheus-adapter.yaml").read_text())
    [rule] = values["rules"]["external"]
    query = rule["metricsQuery"].replace("<<.Series>>", rule["seriesQuery"])
    query = query.replace("<<.LabelMatchers>>", 'namespace="mill"')

    def backlog():
        series = prometheus.get("/api/v1/query", query=query).json()["data"]["result"]
        return [each["value"][1] for each in series]

    wait_for(lambda: backlog() == ["0"], "an idle service's backlog")
    request = Fv(service).request(1000, backend="gmpy2")
    jobs = [service.submit(request) for _ in range(3)]
    wait_for(lambda: backlog() == ["3"], "one long job running and two waiting")
    for job in jobs:
        cancel(service, job)


def test_every_metric_is_shown(service):
    exported = re.findall(r"^# TYPE (ciphermill_\w+)", service.http.get("/metrics").text, re.M)
    wanted = [name for name in exported if not name.endswith("_created")]
    assert wanted
    assert [name for name in wanted if not any(name in each["expr"] for each in QUERIES)] == []
