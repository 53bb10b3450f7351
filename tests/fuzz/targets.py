"""What each parser must do with any bytes: give a sound value, or a refusal that can be sent."""

import atexit
import base64
import codecs
import hashlib
import json
import shutil
import struct
import tempfile
from collections.abc import Callable, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import NamedTuple, get_args

import numpy as np

from ciphermill_core import bristol, uploads
from ciphermill_core.backends.gmp import GmpBackend
from ciphermill_core.backends.native import NativeBackend
from ciphermill_core.control import Control
from ciphermill_core.errors import BadInputError
from ciphermill_core.evaluator.cache import Cache
from ciphermill_core.evaluator.inputs import Inputs
from ciphermill_core.evaluator.operations import OPERATIONS
from ciphermill_core.evaluator.outputs import InMemoryOutputs
from ciphermill_core.evaluator.run import Run
from ciphermill_core.integer import formats as integer_formats
from ciphermill_core.poly import arrays
from ciphermill_core.ring import limbs
from ciphermill_core.rlwe import arrays as plain_arrays
from ciphermill_core.rlwe import formats
from ciphermill_core.rlwe.circuit.steps import CkksStepName, StepName
from ciphermill_core.rlwe.linear.steps import MapOptions
from ciphermill_core.seal import text, wrappers
from ciphermill_service.jobs import admission, parsing
from ciphermill_service.objects.intake import FramedIntake
from ciphermill_service.problems import ProblemError, refusal
from ciphermill_service.settings import Limits, Settings
from ciphermill_service.store import open_store
from ciphermill_service.store.interface import StoreConfig
from ciphermill_service.store.operands import operands_of, stored_object
from ciphermill_service.store.packs import PackWriter, read_object
from tests.fuzz import mutators, samples


class Target(NamedTuple):
    """`cost` is about how many of the quickest target's inputs take as long as one of this."""

    check: Callable[[bytes], None]
    seeds: Sequence[bytes]
    mutators: Sequence[Callable]
    cost: int


TARGETS = {}
_MOST_DETAIL = 1000


def target(seeds, *own_mutators, cost=1):
    def register(check):
        TARGETS[check.__name__] = Target(check, seeds, (mutators.any_bytes, *own_mutators), cost)
        return check

    return register


@contextmanager
def may_refuse():
    try:
        try:
            yield
        except BadInputError as error:
            raise refusal(error) from error
    except ProblemError as error:
        check_refusal(error.problem)


def check_refusal(problem):
    assert 400 <= problem.status < 500
    assert 0 < len(problem.detail) <= _MOST_DETAIL
    problem.model_dump_json()


def check_upload(data):
    """Whatever is accepted has a summary that fits the ledger's columns."""
    with may_refuse():
        summary = uploads.summarize(data, None)
        assert summary.kind in (None, *uploads.KINDS)
        assert summary.scheme in (None, "fv", "bgv", "ckks", "cnt", "cmnt")
        assert len(stored_object(None, summary).summary) < 2 * _MOST_DETAIL
        summary.expect("ciphertext", "fv")


def check_fv_loaders(data, params):
    """Whatever loads has residues below their primes, and survives being saved."""
    with may_refuse():
        loaded = formats.load_params(data)
        assert formats.load_params(b"".join(formats.save_params(loaded))) == loaded
    for kind in ("ciphertext", "plaintext", "public_key", "relin_key", "secret_key"):
        load, save = getattr(formats, f"load_{kind}"), getattr(formats, f"save_{kind}")
        words = None
        with may_refuse():
            words = load(data, params)
        if words is not None:
            moduli = params.key_primes[: words.shape[-2]] if words.ndim > 1 else [params.t]
            assert words.shape[-1] == params.n
            assert (words < np.array(moduli, np.uint64)[:, None]).all()
            assert np.array_equal(load(b"".join(save(words, params)), params), words)


_SEAL = [
    data
    for flavour in samples.FLAVOURS
    for data in samples.fv_objects(samples.SEAL_RING, flavour).values()
]


@target(_SEAL, mutators.seal_body, mutators.seal_body, cost=4)
def seal_objects(data):
    check_upload(data)
    check_fv_loaders(data, samples.SEAL_RING)
    with may_refuse():
        formats.load_galois_keys(data, samples.SEAL_RING)


_PARAMS_BASE64 = base64.encodebytes(samples.fv_objects()["params"])


@target(
    [
        _PARAMS_BASE64,
        codecs.BOM_UTF8 + _PARAMS_BASE64.replace(b"\n", b"\r\n"),
        _PARAMS_BASE64.decode().encode("utf-16"),
        b'"' + base64.b64encode(samples.fv_objects()["secret_key"]) + b'"',
    ]
)
def seal_base64(data):
    check_upload(data)
    with may_refuse():
        decoded = text.to_binary(data)
        if decoded != data:
            letters = b"".join(data.removeprefix(codecs.BOM_UTF8).split()).rstrip(b"=")
            letters = letters.replace(b"-", b"+").replace(b"_", b"/")
            # The last letter may have spare bits.
            assert base64.b64encode(decoded).rstrip(b"=")[:-1] == letters[:-1]


@target(samples.wrapped_objects())
def library_wrappers(data):
    check_upload(data)
    assert data.endswith(wrappers.strip_pyfhel_prefix(data))
    if vector := wrappers.read_tenseal_vector(data):
        again = wrappers.read_tenseal_vector(wrappers.write_tenseal_vector(vector))
        assert again == vector
    context = wrappers.read_tenseal_context(data)
    if context and context.secret_key:
        try:
            uploads.summarize(data, "integer")
        except BadInputError:
            return
        raise AssertionError("a secret key was accepted")


@target([samples.MATRIX, plain_arrays.save(np.ones(2, ">c8"))])
def numpy_arrays(data):
    check_upload(data)
    with may_refuse():
        summary = uploads.summarize(data, "array")
        assert plain_arrays.load(data, samples.CKKS_RING).shape == (np.prod(summary.shape),)


_TENSOR_MUTATORS = (mutators.safetensors_header,) * 2 + (mutators.safetensors_shape,)


@target(list(samples.fv_objects(samples.ODD_RING).values()), *_TENSOR_MUTATORS, cost=4)
def odd_ring_objects(data):
    check_upload(data)
    check_fv_loaders(data, samples.ODD_RING)


@target(
    [data for scheme in ("cnt", "cmnt") for data in samples.integer_objects(scheme).values()],
    *_TENSOR_MUTATORS,
    cost=4,
)
def integer_objects(data):
    check_upload(data)
    for kind in ("ciphertext", "public_key", "secret_key"):
        with may_refuse():
            loaded = getattr(integer_formats, f"load_{kind}")(data)
            assert uploads.summarize(getattr(integer_formats, f"save_{kind}")(loaded), kind)


@target(
    [samples.CIRCUIT, codecs.BOM_UTF8 + samples.CIRCUIT.replace(b"\n", b" # note\r\n")],
    mutators.one_word,
)
def bristol_circuits(data):
    with may_refuse():
        circuit = bristol.parse(data)
        made = set()
        for gate in circuit.gates:
            assert gate.op == "EQ" or all(w in circuit.inputs or w in made for w in gate.inputs)
            assert len(circuit.inputs) <= gate.output < circuit.wires
            assert gate.output not in made
            made.add(gate.output)
        first_made = max(circuit.outputs.start, len(circuit.inputs))
        assert made.issuperset(range(first_made, circuit.wires))


@target([samples.POLYNOMIAL, b"\xef\xbb\xbf [\r\n 7 ]\r\n", b"[]"], mutators.json_value())
def polynomials(data):
    q = 2**89 - 1
    with may_refuse():
        loaded = limbs.to_integers(arrays.load(data, q))
        expected = [int(item) % q for item in json.loads(data)]
        assert list(loaded) + [0] * (len(expected) - len(loaded)) == expected


@cache
def _store():
    folder = Path(tempfile.mkdtemp(prefix="ciphermill-test-"))
    atexit.register(shutil.rmtree, folder)
    config = StoreConfig(url=folder.as_uri(), installation="a", scratch=folder, min_free_bytes=0)
    return open_store(config)


@contextmanager
def _scratch_writer():
    writer = PackWriter(_store())
    try:
        yield writer
    finally:
        writer.abort()


@target(
    [bytes([step]) + samples.frames(b"abc", b"", samples.fv_objects()["low"]) for step in (2, 99)],
    cost=6,
)
def upload_frames(data):
    """The first byte says how the network cuts up the rest."""
    step, body = sum(data[:1]) + 1, data[1:]
    with may_refuse(), _scratch_writer() as writer:
        intake = FramedIntake(writer, Limits(max_request_objects=8), 1 << 20, None, None)
        made = intake.finish([body[i : i + step] for i in range(0, len(body), step)])
        contents = [bytes(read_object(_store(), each.stored.location)) for each in made]
        assert b"".join(struct.pack("<Q", len(each)) + each for each in contents) == body
        assert [each.sha256 for each in made] == [hashlib.sha256(c).hexdigest() for c in contents]


@target(
    [b"\r\n\r\n".join(samples.JOB_TEXTS[-3:]), json.dumps({"jobs": samples.JOBS[:3]}).encode()],
    mutators.json_value(),
)
def batches(data):
    for parse in (parsing.parse_lines, parsing.parse_batch):
        with may_refuse():
            requests = parse(data, 3).requests
            assert 1 <= len(requests) <= 3
            admission.fingerprint(requests, batch=True)


@cache
def _stored_objects():
    stored = {}
    with PackWriter(_store()) as writer:
        for name, (data, kind) in samples.job_objects().items():
            writer.write(data)
            stored[name] = stored_object(writer.end_object(), uploads.summarize(data, kind))
        writer.commit()
    return stored


_JOB_WORDS = [
    *samples.job_objects(),
    *get_args(StepName),
    *get_args(CkksStepName),
    "scale",
    "steps",
    "element",
    "level",
    "length",
    "index",
    *MapOptions._fields,
]
_SETTINGS = Settings(max_job_outputs=4)
_CACHE = Cache(1 << 26)
_backends = cache(lambda: (NativeBackend(threads=1), GmpBackend()))


def admit_and_run(body):
    """A job that is admitted runs on both processor backends, and makes what its plan said."""
    request = parsing.parse_job(body)
    inputs = Inputs(operands_of(_stored_objects(), _store()), _CACHE)
    judge = admission.Admission(_SETTINGS, [], inputs, Cache(0))
    job = judge.admit(request, admission.references(request))
    job.work.model_dump_json()
    for backend in _backends():
        outputs = InMemoryOutputs()
        OPERATIONS[request.op].run(request, Run(backend, Control(), inputs, _CACHE, outputs))
        assert len(outputs.contents) == job.estimate.outputs


@target(samples.JOB_TEXTS, *[mutators.json_value(_JOB_WORDS)] * 5, cost=3)
def job_requests(data):
    with may_refuse():
        admit_and_run(data)
