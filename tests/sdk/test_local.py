"""`Local`, against SEAL, plain integers and the service."""

import gc
import inspect
import os
import pydoc
import signal
import subprocess
import sys
import threading
import time
import weakref
from concurrent.futures import ThreadPoolExecutor

import flint
import numpy as np
import pytest
import seal

import ciphermill
from ciphermill_core.backends.native import NativeBackend

pytestmark = pytest.mark.filterwarnings("ignore:.*bits of security")

AND_GATE = "1 3\n2 1 1\n1 1\n\n2 1 0 1 2 AND\n"


@pytest.fixture(scope="module")
def local():
    with ciphermill.Local(threads=1) as local:
        yield local


@pytest.fixture(scope="module")
def keys():
    return ciphermill.FvKeys.generate("seal-4096", t=65537, rotations=[1])


@pytest.mark.parametrize("backend", ["auto", "native", "gmpy2"])
def test_seals_objects_go_in_and_come_out(backend):
    parms = seal.EncryptionParameters(seal.scheme_type.bfv)
    parms.set_poly_modulus_degree(4096)
    parms.set_coeff_modulus(seal.CoeffModulus.BFVDefault(4096))
    parms.set_plain_modulus(65537)
    context = seal.SEALContext(parms)
    maker, encoder = seal.KeyGenerator(context), seal.BatchEncoder(context)
    encryptor = seal.Encryptor(context, maker.create_public_key())
    x, y = np.random.default_rng(0).integers(-32768, 32768, (2, 4096))
    local = ciphermill.Local(backend)
    product = local.fv(context, maker.create_relin_keys()).multiply(
        *(encryptor.encrypt(encoder.encode(values)) for values in (x, y))
    )
    decrypted = encoder.decode(seal.Decryptor(context, maker.secret_key()).decrypt(product))
    assert (decrypted % 65537 == x * y % 65537).all()
    assert local.last_job.metrics.backend == backend.replace("auto", "native")


def test_it_gives_the_services_bytes_metrics_and_warnings(local, client, keys):
    x, seen = keys.encrypt([1, 2, 3]), []
    for where in (local, client):
        fv = where.fv(keys)
        with pytest.warns(ciphermill.CiphermillWarning, match="unlikely to decrypt") as caught:
            result = fv.evaluate((fv.input(x) ** 8).rotate_rows(1) * [4, 5, 6])
        job = where.job(where.last_job)
        metrics = job.metrics.model_dump(exclude_none=True, exclude={"baseline_s", "speedup"})
        told = [str(warning.message) for warning in caught]
        seen.append((result.chunks, told, job.warnings, set(metrics), metrics["noise_budget_bits"]))
    assert seen[0] == seen[1]


def test_a_job_gains_its_speedup_when_it_is_read_again(local, keys):
    x = keys.encrypt([3])
    local.fv(keys).multiply_many([(x, x)] * 2)
    metrics = local.job(local.last_job.id).metrics
    assert metrics.speedup == metrics.baseline_s / metrics.compute_s > 0
    with pytest.raises(ciphermill.NotFoundError):
        local.job("job_none")


def test_integers_bits_and_polynomials(local):
    a, b, modulus = 7**9000, 11**8000, 2**4423 - 1
    assert local.multiply_integers(a, b) == a * b
    assert local.multiply_integers(a, b, modulus) == a * b % modulus
    p, f = [3, -1, 4, 1, 5], [2, 7, 1, 1]
    expected = flint.fmpz_poly(p) ** 2 % flint.fmpz_poly(f)
    assert local.multiply_polynomials(p, p, f, 97) == [int(expected[i]) % 97 for i in range(3)]
    for scheme in ("cmnt", "cnt"):
        keys = ciphermill.IntegerKeys.generate(scheme, "toy")
        bits = local.encrypt_bits(keys, "011")
        assert list(map(keys.decrypt, bits)) == [0, 1, 1]
    assert list(map(keys.decrypt, local.evaluate_bits(keys, AND_GATE, bits[1:]))) == [1]


def test_stored_values_last_until_they_are_deleted_or_dropped(local, keys):
    fv = local.fv(keys)
    [x], [weights] = fv.store([keys.encrypt([2, 3])]), fv.store_plain([[5, 7]])
    [square] = fv.store([x * x])
    assert keys.decrypt(fv.evaluate(square + x * weights)) == [14, 30]
    fv.delete([x])
    with pytest.raises(ciphermill.InvalidInputError) as caught:
        fv.evaluate(x + 1)
    assert caught.value.code == "unknown-object"
    held = weakref.ref(local._objects.require(square._chunks[0].data))
    del square
    gc.collect()
    assert held() is None


def test_two_calls_never_share_a_plaintext_by_its_place(local, client, keys):
    for where in (local, client):
        fv = where.fv(keys)
        x = fv.input(keys.encrypt([2, 3]))
        products = [keys.decrypt(fv.evaluate(x * weights)) for weights in ([5, 7], [11, 13])]
        assert products == [[10, 21], [22, 39]]


def test_errors_are_the_services(local, client, keys):
    x = bytes(keys.encrypt([1]))
    other = bytes(ciphermill.FvKeys.generate("seal-4096", t=40961).encrypt([1]))
    for bad in (other, x[:-8], x[:-8] + b"\xff" * 8, keys.params):
        seen = []
        for where in (local, client):
            with pytest.raises(ciphermill.InvalidInputError) as caught:
                where.fv(keys).multiply(x, bad)
            error = caught.value
            seen.append((type(error), error.code, error.problem.detail))
        assert seen[0] == seen[1]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"backend": "gpu"}, "'gpu' is none of"),
        ({"threads": 0}, "threads is 0"),
        ({"backend": "fpga"}, "no bitstream is named"),
    ],
)
def test_a_wrong_setting_is_named(arguments, cause):
    with pytest.raises(ciphermill.InvalidInputError, match=cause):
        ciphermill.Local(**arguments)


def test_auto_falls_back_and_says_why(monkeypatch):
    local = ciphermill.Local()
    assert local.multiply_polynomials([1, 1], [1, 1], [1, 0, 1], 7) == [0, 2]
    monkeypatch.setattr(NativeBackend, "ring_product", lambda *_: 1 / 0)
    assert local.multiply_polynomials([1, 1], [1, 1], [1, 0, 1], 7) == [0, 2]
    metrics = local.last_job.metrics
    assert (metrics.backend, [each.backend for each in metrics.fallbacks]) == ("gmpy2", ["native"])
    assert not next(each for each in local.backends() if each.name == "native").available


def test_the_overlay_is_driven_from_this_process():
    keys = ciphermill.FvKeys.generate("overlay-4096")
    with ciphermill.Local("fpga-sim") as local:
        assert keys.decrypt(local.fv(keys).multiply(*map(keys.encrypt, [[6], [7]]))) == [42]
        metrics = local.last_job.metrics
    assert metrics.projected_s == metrics.cycles / (metrics.clock_mhz * 1e6) > 0


def test_threads_share_one(local, keys):
    fv, values = local.fv(keys), [keys.encrypt([i]) for i in range(8)]
    with ThreadPoolExecutor(4) as pool:
        squares = list(pool.map(lambda x: keys.decrypt(fv.multiply(x, x)), values))
    assert squares == [[i * i] for i in range(8)]


@pytest.fixture
def ctrl_c_works():
    """A shell starts a background command with Ctrl-C ignored."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


@pytest.mark.usefixtures("ctrl_c_works")
@pytest.mark.parametrize("backend", ["native", "gmpy2"])
def test_ctrl_c_stops_a_long_job_while_other_threads_run(keys, backend):
    local, x = ciphermill.Local(backend, threads=1), keys.encrypt([2])
    fv = local.fv(keys)
    chain = fv.input(x)
    for _ in range(20_000):
        chain = chain * chain

    def interrupt_once_it_computes():
        while not local._turn.locked():
            time.sleep(0.01)
        time.sleep(0.1)
        os.kill(os.getpid(), signal.SIGINT)

    threading.Thread(target=interrupt_once_it_computes).start()
    with pytest.raises(KeyboardInterrupt):
        fv.evaluate(chain)
    assert local.last_job.status == "cancelled"
    assert keys.decrypt(fv.multiply(x, x)) == [4]


def test_it_has_the_clients_arithmetic():
    integers = ("encrypt_bits", "evaluate_bits", "multiply_integers")
    for name in ("fv", "multiply_polynomials", *integers):
        ours, theirs = (getattr(kind, name) for kind in (ciphermill.Local, ciphermill.Client))
        assert inspect.signature(ours) == inspect.signature(theirs)


def test_help_shows_methods_and_not_their_flows(local, keys):
    text = pydoc.render_doc(local.fv(keys).evaluate, renderer=pydoc.plaintext)
    assert "\nevaluate(vector: " in text
    assert "Compute a vector" in text
    assert not any(word in text for word in ("Generator", "_evaluate", "_Session"))


def test_it_needs_neither_the_service_nor_the_overlay():
    program = (
        "import sys, ciphermill; assert 'ciphermill_overlay' not in sys.modules; "
        "assert ciphermill.Local().multiply_integers(6, 7) == 42; "
        "assert not {'ciphermill_service', 'fastapi', 'sqlalchemy', 'pynq'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
