"""BGV and CKKS against the real service: both clients, large circuits and the command line."""

import asyncio
import json
import time

import numpy as np
import pytest

import ciphermill
from ciphermill._cli.text import parse_numbers
from ciphermill_core.evaluator.operations import OPERATIONS
from tests.schemes.parties import SCALE, T, check, evaluate, party, saved, step
from tests.sdk.test_commands import run  # noqa: F401

pytestmark = pytest.mark.filterwarnings("ignore:n = 64 with")


@pytest.fixture(params=["bgv", "ckks"])
def p(request):
    return party(request.param, 64, (60, *[40] * 4, 60))


def assert_decrypts(p, ciphertext, expected):
    expected = expected if p.scheme == "ckks" else expected % T
    assert np.abs(p.decrypt(ciphertext) - expected).max() < 1e-6


def test_a_call_a_stored_result_and_a_speedup(p, client):
    values, session = p.draw(np.random.default_rng(0), True), p.session(client)
    x, weights = session.input(p.encrypt(values)), values[::-1]
    [stored] = session.store([(x * weights + 2) ** 2])
    expected = (values * weights + 2) ** 2
    assert_decrypts(
        p, session.evaluate(stored * x - x.sum() * 3), expected * values - 3 * sum(values)
    )
    job, deadline = client.last_job, time.monotonic() + 30
    assert job.op == f"{p.scheme}.evaluate"
    assert (job.metrics.precision_bits or job.metrics.noise_budget_bits) > 10
    while client.job(job).metrics.speedup is None:
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_the_async_client(p, url):
    async def square(x):
        async with ciphermill.AsyncClient(url) as client:
            return await p.session(client, backend="gmpy2").multiply(x, x)

    values = p.draw(np.random.default_rng(1))
    assert_decrypts(p, asyncio.run(square(p.encrypt(values))), values**2)


def test_a_circuit_that_a_worker_must_plan(p, client):
    values, session = p.draw(np.random.default_rng(2)), p.session(client)
    x = session.input(p.encrypt(values))
    total = sum((x * (i % 3) for i in range(1200)), x * x)
    assert_decrypts(p, session.evaluate(total), values**2 + 1200 * values)
    if p.scheme == "ckks":
        with pytest.raises(ciphermill.InvalidInputError, match=r"no prime is left.*' is square\("):
            session.evaluate(total**16)


def test_the_parts_of_a_shared_job_give_what_the_whole_does(p):
    objects = {"params": p.parms, "keys": p.relin_keys}
    objects |= {f"x{i}": p.encrypt([i], i % 2) for i in range(4)}
    outputs = [f"y{i}" for i in range(4)]
    fields = {
        "op": f"{p.scheme}.evaluate",
        "params": "params",
        "relin_keys": "keys",
        "inputs": {f"x{i}": f"x{i}" for i in range(4)},
        "circuit": [step(f"y{i}", "square", f"x{i}") for i in range(4)],
        "outputs": outputs,
        "manage_levels": True,
    }
    if p.scheme == "ckks":
        fields["output_scales"] = {"y0": SCALE, "y3": SCALE}
    request, _, estimate = check(fields, objects)
    parts = OPERATIONS[request.op].split(request, 2)
    assert (len(parts), estimate.outputs) == (2, 4)
    shared = [data for part in parts for data in evaluate(part.model_dump(), objects).outputs]
    assert shared == evaluate(fields, objects).outputs


def test_the_service_refuses_by_name(p, client):
    params, x = client.upload_many([saved(p.parms), saved(p.encrypt([1]))])
    assert params.scheme == p.scheme
    job = {"op": f"{p.scheme}.evaluate", "params": params, "inputs": {"x": x}, "outputs": ["y"]}
    foreign = "rotate_rows" if p.scheme == "ckks" else "rescale_to_next"
    for change, code in [
        ({"op": "fv.evaluate"}, "wrong-scheme"),
        ({"circuit": [step("y", foreign, "x")]}, "invalid-request"),
        ({"circuit": [step("y", "add", "x", True)]}, "invalid-request"),
        ({"circuit": [step("y", "square", "x")]}, "missing-key"),
        ({"output_scales": {"y": 4}}, "invalid-request"),
    ]:
        with pytest.raises(ciphermill.InvalidInputError) as caught:
            client.submit(job | {"circuit": [step("y", "negate", "x")]} | change)
        assert caught.value.code == code


def test_ckks_from_the_command_line(run, tmp_path):  # noqa: F811
    run("keygen --scheme ckks --params ckks-8192 --out keys --rotations 1")
    run("encrypt --keys keys --out a 1.5,2,-3e-1")
    run("encrypt --keys keys --out b --scale-bits 38 '2 0.25 1+2j'")
    run("ckks multiply a b --keys keys --out c")
    assert run("decrypt --keys keys --complex c") == "3+0j,0.5+0j,-0.3-0.6j\n"
    assert "imaginary parts of up to 0.6" in run("decrypt --keys keys c", warnings=True)
    steps = [step("y", "multiply", "x", 1 / 3), step("z", "rotate_vector", "y", steps=1)]
    circuit = {"circuit": steps, "outputs": ["z"], "manage_levels": True}
    (tmp_path / "circuit.json").write_text(json.dumps(circuit))
    run("ckks evaluate circuit.json x=a --keys keys --out d --local")
    assert run("decrypt --keys keys --slots 3 --digits 2 d --json") == [[0.67, -0.1, 0.0]]
    assert run("check-keys --keys keys --json") == {"ok": True}
    assert "not for CKKS" in run("fv multiply a a --keys keys --out e", code=1)
    assert "--t is for" in run("keygen --scheme ckks --params ckks-4096 --t 3 --out k", code=1)


def test_bgv_from_the_command_line(run):  # noqa: F811
    run("keygen --scheme bgv --params seal-4096 --out keys")
    run("encrypt --keys keys --out a -- -4,5,6")
    run("bgv multiply a a --keys keys --out c")
    assert run("decrypt --keys keys --signed a c") == "-4,5,6\n16,25,36\n"
    assert "not an integer" in run("encrypt --keys keys --out b 1.5", code=1)
    assert "for CKKS only" in run("decrypt --keys keys --digits 2 a", code=1)


@pytest.mark.parametrize(
    "text",
    [
        "1.5,-2,300",
        "[1.5, -2.0, 3e2]",
        "\ufeff1.5\r\n-2\r\n+300.\r\n",
        '"1.5";"-2";"3.0E+2";',
        "1.50\t-2\t.3e3",
        "1.5,-2\n300",
    ],
)
def test_numbers_as_people_save_them(text):
    assert parse_numbers(text) == [1.5, -2, 300]


@pytest.mark.parametrize(
    "text",
    [
        *("1,5;2,25", "1,5\n2,25", "1,5 3", '"1,5","2,5"', "1.200,5;3,7", "1,5e3;2"),
        *("1,200.5 300", "1,200.5, 300", "1,000.5", "1 000.5", "1\u202f200.5"),
        *("nan", "1e", "1.2.3", "50%", "1,,2", ""),
    ],
)
def test_numbers_that_could_be_others_are_refused(text):
    with pytest.raises(ciphermill.InvalidInputError):
        parse_numbers(text)


def test_one_comma_between_digits_is_warned_of():
    with pytest.warns(ciphermill.CiphermillWarning, match="decimal comma"):
        assert parse_numbers("1,5") == [1, 5]
