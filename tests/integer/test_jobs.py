"""The integer operations through the real service: over HTTP, the SDK and the command line."""

import asyncio
import os
import random
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

import ciphermill
from ciphermill_core.integer import formats
from ciphermill_service.cli import app
from examples import add_and_compare
from tests.support.integers import CPU, bits_of, bristol_text, keys, number
from tests.support.servers import wait_for
from tests.support.service import Service

pytestmark = pytest.mark.filterwarnings("ignore::ciphermill.CiphermillWarning")

HALF_ADDER = bristol_text(2, [("XOR", 0, 1), ("AND", 0, 1)], [2, 3])


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with Service(tmp_path_factory.mktemp("integers"), threads=2) as service:
        yield service


@pytest.fixture(scope="module")
def key_ids(service):
    return {s: service.upload(formats.save_public_key(keys(s)[1])) for s in ("cnt", "cmnt")}


def outputs_of(service, job, scheme="cnt"):
    return bits_of(keys(scheme)[0], map(service.download, job["outputs"]))


def encryption(key_ids, bits, scheme="cnt", **more):
    return {"op": f"{scheme}.encrypt", "public_key": key_ids[scheme], "bits": bits, **more}


def evaluation(service, key_ids, inputs, text=HALF_ADDER, **more):
    request = {"op": "cnt.evaluate", "public_key": key_ids["cnt"], "inputs": inputs}
    return request | {"circuit": service.upload(text.encode()), **more}


def refusal(service, request):
    response = service.http.post("/v1/jobs", json=request)
    assert response.is_client_error, response.text
    return response.json()


@pytest.mark.parametrize("backend", CPU)
@pytest.mark.parametrize(
    ("scheme", "more"), [("cnt", {}), ("cnt", {"low_weight": True}), ("cmnt", {})]
)
def test_encryption(service, key_ids, scheme, more, backend):
    job = service.run(encryption(key_ids, "0110", scheme, backend=backend, **more))
    assert outputs_of(service, job, scheme) == [0, 1, 1, 0]
    assert job["metrics"]["backend"] == backend
    # The bound holds, and the budget is what it leaves below recrypt's or decryption's limit.
    secret, noise = keys(scheme)[0], job["metrics"]["noise_bits"]
    made = [formats.load_ciphertext(service.download(output)) for output in job["outputs"]]
    assert 0 <= noise + 0.05 - max(map(secret.noise_bits, made)) < 50
    assert job["metrics"]["noise_budget_bits"] == {"cnt": 10.1, "cmnt": 917.0}[scheme]
    [warning] = job["warnings"]
    assert "42 bits" in warning["detail"]
    assert ("less entropy" in warning["detail"]) == bool(more)


@pytest.mark.parametrize("backend", CPU)
def test_outputs_feed_later_circuits(service, key_ids, backend):
    inputs = service.run(encryption(key_ids, "11"))["outputs"]
    first = service.run(evaluation(service, key_ids, inputs, backend=backend))
    second = service.run(evaluation(service, key_ids, first["outputs"], backend=backend))
    assert (outputs_of(service, first), outputs_of(service, second)) == ([0, 1], [1, 0])
    metrics = first["metrics"]
    assert (metrics["multiplications"], metrics["recrypts"]) == (1, 2)
    assert (metrics["noise_bits"], metrics["failure_probability"]) == (943.3, 0)
    assert metrics["noise_budget_bits"] == pytest.approx(981.75 - 943.3, abs=0.1)


@pytest.mark.parametrize("backend", CPU)
def test_long_products(service, backend):
    a, b, modulus = (random.Random(seed).randbytes(125_000) for seed in range(3))
    request = {"op": "int.multiply", "a": service.upload(a), "b": service.upload(b)}

    def result(**more):
        [output] = service.run(request | {"backend": backend, **more})["outputs"]
        return service.download(output)

    assert number(result()) == number(a) * number(b)
    assert number(result(b=request["a"])) == number(a) ** 2
    assert number(result(modulus=service.upload(modulus))) == number(a) * number(b) % number(
        modulus
    )
    assert result(a=service.upload(b"")) == b"\0"


def test_every_operation_gets_a_measured_speedup(service, key_ids):
    inputs, operand = service.run(encryption(key_ids, "10"))["outputs"], service.upload(b"7" * 9999)
    for request in (
        encryption(key_ids, "1"),
        encryption(key_ids, "1", "cmnt"),
        evaluation(service, key_ids, inputs),
        {"op": "int.multiply", "a": operand, "b": operand, "modulus": service.upload(b"\7")},
    ):
        job = service.run(request)
        wait_for(lambda job=job: service.job(job)["metrics"]["speedup"], request["op"])


def test_bad_jobs_are_refused_with_their_cause(service, key_ids):
    good = service.run(encryption(key_ids, "1"))["outputs"][0]
    other, other_public = keys(owner="second")
    foreign = service.upload(formats.save_ciphertext(other.encrypt(1, other_public.x0)))
    cmnt_bit = service.run(encryption(key_ids, "1", "cmnt"))["outputs"][0]
    product = {"op": "int.multiply", "a": (one := service.upload(b"\1")), "b": one}
    for request, code, cause in (
        (encryption(key_ids, "012"), "invalid-bits", "character 3"),
        (encryption(key_ids, ""), "invalid-bits", "no bits"),
        (encryption(key_ids, "1", public_key=key_ids["cmnt"]), "wrong-scheme", "CMNT"),
        (encryption(key_ids, "1", public_key=good), "wrong-kind", "ciphertext"),
        (encryption(key_ids, "1", "cmnt", low_weight=True), "invalid-request", "low_weight"),
        (evaluation(service, key_ids, [good, foreign]), "wrong-key", other.fingerprint),
        (evaluation(service, key_ids, [good, cmnt_bit]), "wrong-scheme", "CMNT"),
        (evaluation(service, key_ids, [good]), "wrong-input-count", "2 input wires"),
        (
            evaluation(service, key_ids, [good, good], HALF_ADDER.replace("AND", "NOR")),
            "malformed-circuit",
            "line 6",
        ),
        (product | {"modulus": service.upload(bytes(3))}, "zero-modulus", "zero"),
        (product | {"b": service.upload(bytes(2**25 + 9))}, "operand-too-large", "268435456"),
        (product | {"b": good}, "wrong-kind", "ciphertext"),
    ):
        problem = refusal(service, request)
        assert (problem["code"], cause in str(problem)) == (code, True), problem
    secret = service.http.post("/v1/objects", content=formats.save_secret_key(other))
    assert secret.json()["code"] == "secret-key"


def test_the_sdk(service):
    pair = ciphermill.IntegerKeys.generate("cnt", "toy")
    with ciphermill.Client(service.url) as client:
        inputs = client.encrypt_bits(pair, [1], low_weight=True) + pair.encrypt("1")
        assert list(map(pair.decrypt, client.evaluate_bits(pair, HALF_ADDER, inputs))) == [0, 1]
        assert client.multiply_integers(3**20_000, 7, 10**9 + 7) == 7 * 3**20_000 % (10**9 + 7)
        assert client.multiply_integers(0, 5) == 0
        cmnt = ciphermill.IntegerKeys.generate("cmnt", "toy")
        assert list(map(cmnt.decrypt, client.encrypt_bits(cmnt, "01"))) == [0, 1]
        for call, cause in (
            (lambda: client.multiply_integers(1, -1), "b is negative"),
            (lambda: client.multiply_integers(1, 1, 0), "modulus is zero"),
            (lambda: client.encrypt_bits(cmnt, "1", low_weight=True), "CNT keys only"),
            (lambda: pair.encrypt([0, 2]), "character 2"),
            (lambda: cmnt.decrypt(inputs[0]), "made under cnt toy"),
        ):
            with pytest.raises(ciphermill.InvalidInputError, match=cause):
                call()

    async def awaited():
        async with ciphermill.AsyncClient(service.url) as client:
            return await client.multiply_integers(6, 7)

    assert asyncio.run(awaited()) == 42


def test_the_command_line(service, tmp_path, monkeypatch):
    def run(line, code=0, text=None):
        env = {"CIPHERMILL_URL": service.url}
        result = CliRunner().invoke(app, shlex.split(line), env=env, input=text)
        assert result.exit_code == code, result.output
        return result.stderr if code else result.stdout

    monkeypatch.chdir(tmp_path)
    Path("adder.txt").write_text(HALF_ADDER, "utf-8-sig", newline="\r\n")
    run("keygen --scheme cnt --params toy --out cnt")
    run("cnt encrypt - --keys cnt --low-weight --out in", text="1 1\r\n")
    run("cnt evaluate adder.txt in/0.bin in/1.bin --public-key cnt/public.key --out out")
    assert run("decrypt --keys cnt out/0.bin out/1.bin") == "01\n"
    assert "--keys or --public-key" in run("cnt encrypt 1", 1)

    run("keygen --scheme cmnt --params toy --out cmnt")
    run("cmnt encrypt 1 --keys cmnt --out bit")
    assert run("decrypt --keys cmnt bit") == "1\n"
    assert "made under" in run("decrypt --keys cnt bit", 1)

    Path("a").write_bytes((1000).to_bytes(2, "little"))
    Path("m").write_bytes(b"\x61")
    run("int multiply a a --modulus m --out c")
    assert number(Path("c").read_bytes()) == 10**6 % 97


def test_the_example_adds_and_compares(service):
    command = [sys.executable, add_and_compare.__file__, "3141592653", "4000000000"]
    env = os.environ | {"CIPHERMILL_URL": service.url}
    done = subprocess.run(command, env=env, capture_output=True, text=True, check=True)
    assert done.stdout == "3141592653 + 4000000000 = 7141592653\n3141592653 < 4000000000 is True\n"
