"""A circuit past 64 KiB is planned by a worker, once, and judged as the API would judge it."""

import json
import random

import pytest

from ciphermill_service.jobs.parsing import parse_batch, parse_job, parse_lines, parse_single
from ciphermill_service.problems import ProblemError
from tests.faults.neighbour import xor_chain
from tests.service.work import Fv, cancel, patched_python, run_batch
from tests.support.servers import wait_for
from tests.support.service import Service

PADDING = " " * (65 << 10)

# Notes which kind of process plans each circuit, and never finishes one of 777 steps.
HOOKS = """
import os, sys, time
from ciphermill_core.evaluator.operations import circuit_evaluate

def plan_circuit(params, inputs, steps, *rest, real=circuit_evaluate.plan_circuit, **options):
    with open(os.environ["PLANS"], "a") as file:
        print("child" if sys.argv[0] == "-c" else "api", file=file)
    while len(steps) == 777:
        time.sleep(0.02)
    return real(params, inputs, steps, *rest, **options)

circuit_evaluate.plan_circuit = plan_circuit
"""


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    folder = tmp_path_factory.mktemp("circuits")
    environment = patched_python(folder, HOOKS) | {"PLANS": f"{folder}/plans"}
    with Service(folder, environment, threads=1, max_job_outputs=3) as service:
        yield service


@pytest.fixture(scope="module")
def fv(service):
    return Fv(service)


@pytest.fixture
def plans(service):
    path = service.folder / "plans"
    path.write_text("")
    return lambda: path.read_text().split()


def request_of(fv, steps, outputs=("y",), x=None):
    circuit = {"inputs": {"x": x or fv.a}, "circuit": steps, "outputs": list(outputs)}
    return {"op": "fv.evaluate", "params": fv.params, **circuit}


def padded(request):
    """The request, with a list of steps that is past the limit and means the same."""
    return json.dumps(request).replace('"circuit": [', f'"circuit": [{PADDING}')


def post(service, body, path="/v1/jobs", **headers):
    return service.http.post(path, content=body, headers={"Prefer": "wait=280", **headers})


NEGATE = {"out": "y", "op": "negate", "args": ["x"]}


@pytest.mark.parametrize(
    ("steps", "outputs"),
    [
        ([{**NEGATE, "args": ["z"]}], "y"),
        ([{**NEGATE, "op": "invert"}], "y"),
        ([{**NEGATE, "op": "square"}], "y"),
        ([NEGATE], "yyyy"),
    ],
    ids=["unknown name", "unknown step", "no key", "too many outputs"],
)
def test_a_bad_circuit_fails_with_the_problem_that_refuses_a_small_one(service, fv, steps, outputs):
    request = request_of(fv, steps, outputs)
    refusal = service.http.post("/v1/jobs", json=request)
    assert refusal.status_code == 422
    job = post(service, padded(request)).json()
    assert job["status"] == "failed"
    assert {name: value for name, value in job["error"].items() if value} == refusal.json()


def test_long_steps_run_are_planned_once_and_leave_nothing_behind(service, fv, plans):
    def circuits():
        return service.http.get("/v1/objects", params={"kind": "circuit"}).json()["items"]

    steps = [{"out": "y", "op": "multiply_plain", "args": ["x", 3]}]
    first = post(service, padded(request_of(fv, steps)), **{"Idempotency-Key": "once"}).json()
    assert fv.decrypt(first["outputs"][0]) == fv.times(fv.x, [3] * len(fv.x))
    assert (first["attempts"], first["output_count"]) == (1, 1)
    assert service.job(first)["inputs"] == [fv.params, fv.a]
    again = post(service, padded(request_of(fv, steps)), **{"Idempotency-Key": "once"}).json()
    assert again["id"] == first["id"]

    batch = padded({"jobs": [request_of(fv, steps, x=fv.b)] * 3})
    for job in post(service, batch, "/v1/batches").json()["jobs"]:
        assert fv.decrypt(job["outputs"][0]) == fv.times(fv.y, [3] * len(fv.y))
        assert (job["attempts"], job["output_count"]) == (1, 1)
    assert plans() == ["child"]
    wait_for(lambda: not circuits(), "the stored steps to go")


def test_a_bristol_circuit_is_planned_once_for_a_batch(service, fv, plans):
    for text, planners in (
        (xor_chain(2), ["api", "child"]),
        (xor_chain(4) + PADDING.encode(), ["child"]),
    ):
        before = len(plans())
        circuit = {"circuit": service.upload(text), "inputs": [fv.a, fv.b]}
        request = {"op": "fv.evaluate", "params": fv.params, "relin_keys": fv.relin_keys, **circuit}
        jobs = run_batch(service.http, [request] * 3)
        assert {job["status"] for job in jobs} == {"succeeded"}
        assert plans()[before:] == planners


@pytest.mark.parametrize(
    ("count", "name", "is_cut"), [(4, "scatter", False), (5, "\\u0073catter", True)]
)
def test_more_than_four_linear_maps_are_left_to_a_worker(service, fv, plans, count, name, is_cut):
    steps = [{"out": f"y{i}", "op": "scatter", "args": ["x"], "sources": [0]} for i in range(count)]
    job = post(service, json.dumps(request_of(fv, steps, ["y0"])).replace("scatter", name)).json()
    assert fv.decrypt(job["outputs"][0])[:2] == [fv.x[0], 0]
    assert plans() == ["api"] * (not is_cut) + ["child"]


def test_cancelling_stops_the_planning(service, fv, plans):
    endless = [{**NEGATE, "out": f"y{number}"} for number in range(777)]
    job = service.http.post("/v1/jobs", content=padded(request_of(fv, endless, ["y0"]))).json()
    wait_for(plans, "the planning to start")
    planner = service.api.children()[0]
    assert cancel(service, job)["status"] == "cancelled"
    wait_for(lambda: planner not in service.api.children(), "the child to be stopped")
    fv.check(service.run(fv.request()))


def test_steps_are_cut_out_wherever_they_are_and_whatever_their_names_hold():
    rng = random.Random(0)
    pieces = ['"circuit": [', "]", "}", '\\"', "\\", "é", "😀", '{"circuit":[]}']
    for _ in range(40):
        name = "".join(rng.choices(pieces, k=4))
        steps = [{"out": name, "op": "add_plain", "args": [name, {"coefficients": [1]}]}]
        fields = [
            ("op", "fv.evaluate"),
            ("params", "p"),
            ("inputs", {name: "x"}),
            ("circuit", steps),
        ]
        text = json.dumps(dict(rng.sample(fields, 4)), ensure_ascii=rng.random() < 0.5)
        key = rng.choice(['"circuit"', '"\\u0063ircuit" '])
        text = text.replace('"circuit": [{"out"', f'{key}: [{PADDING}{{"out"').encode()
        for submitted in (
            parse_single(text),
            parse_lines(b"\n".join([text] * 2), 2),
            parse_batch(b'{"jobs": [%s, %s]}' % (text, text), 2),
        ):
            for request in submitted.requests:
                assert request.inputs == {name: "x"}
                assert json.loads(bytes(submitted.steps[request.circuit])) == steps


@pytest.mark.parametrize("end", ['], "op": oops}', ', oops], "op": "fv.evaluate"}', "[" * 5000])
def test_a_long_body_that_is_not_json_is_refused_with_the_right_place(end):
    text = f'{{"circuit": [{PADDING}{{}}{end}'.encode()
    details = []
    for parse in (parse_job, parse_single):
        with pytest.raises(ProblemError) as raised:
            parse(text)
        details.append((raised.value.problem.code, raised.value.problem.detail))
    assert details[0] == details[1]
    assert details[0][0] == "invalid-json"
