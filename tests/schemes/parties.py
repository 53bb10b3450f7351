"""SEAL as the owner of BGV and CKKS keys, and requests run on the evaluator with its bytes."""

import functools
import struct
from typing import NamedTuple

import numpy as np
import seal

from ciphermill_core.control import Control
from ciphermill_core.evaluator.backends import Backends
from ciphermill_core.evaluator.cache import Cache
from ciphermill_core.evaluator.evaluator import Evaluator
from ciphermill_core.evaluator.inputs import InMemory, Inputs
from ciphermill_core.evaluator.operations import OPERATIONS
from ciphermill_core.evaluator.outputs import InMemoryOutputs
from ciphermill_core.uploads import summarize

SCALE = 2.0**40
T = 65537


class Party:
    """One secret key in SEAL, with its default Galois keys. A small n is insecure and quick."""

    def __init__(self, scheme, n, bits, t=T):
        self.scheme, self.n, self.t = scheme, n, t
        self.slots = n // 2 if scheme == "ckks" else n
        self.parms = seal.EncryptionParameters(getattr(seal.scheme_type, scheme))
        self.parms.set_poly_modulus_degree(n)
        self.parms.set_coeff_modulus(seal.CoeffModulus.Create(n, list(bits)))
        if scheme != "ckks":
            self.parms.set_plain_modulus(t)
        self.primes = [each.value() for each in self.parms.coeff_modulus()]
        self.context = seal.SEALContext(self.parms, True, seal.sec_level_type.none)
        self.maker = seal.KeyGenerator(self.context)
        self.evaluator = seal.Evaluator(self.context)
        self.encryptor = seal.Encryptor(self.context, self.maker.create_public_key())
        self.decryptor = seal.Decryptor(self.context, self.maker.secret_key())

    @functools.cached_property
    def encoder(self):
        return (seal.CKKSEncoder if self.scheme == "ckks" else seal.BatchEncoder)(self.context)

    @functools.cached_property
    def relin_keys(self):
        return self.maker.create_relin_keys()

    @functools.cached_property
    def galois_keys(self):
        return self.maker.create_galois_keys()

    def session(self, where, rotates=True, **options):
        keys = self.relin_keys, self.galois_keys if rotates else None
        return getattr(where, self.scheme)(self.context, *keys, **options)

    def draw(self, rng, is_complex=False):
        if self.scheme != "ckks":
            return rng.integers(0, self.t, self.slots).astype(object)
        real, imag = rng.uniform(-1, 1, (2, self.slots))
        return (real + 1j * imag) / 2**0.5 if is_complex else real

    def encode(self, values, scale=SCALE):
        if self.scheme == "ckks":
            return self.encoder.encode_complex(np.asarray(values, complex), scale)
        return self.encoder.encode(np.array([value % self.t for value in values], np.uint64))

    def encrypt(self, values, drop=0, scale=SCALE):
        """`drop` levels below the top."""
        ciphertext = self.encryptor.encrypt(self.encode(values, scale))
        for _ in range(drop):
            self.evaluator.mod_switch_to_next_inplace(ciphertext)
        return ciphertext

    def load(self, value):
        return self.context.from_cipher_str(value) if isinstance(value, bytes) else value

    def decrypt(self, ciphertext):
        plain = self.decryptor.decrypt(self.load(ciphertext))
        if self.scheme == "ckks":
            return np.array(self.encoder.decode_complex(plain))
        return np.array([int(value) % self.t for value in self.encoder.decode(plain)], object)

    def budget(self, ciphertext):
        return self.decryptor.invariant_noise_budget(self.load(ciphertext))

    def multiply(self, a, b):
        return self.evaluator.relinearize(self.evaluator.multiply(a, b), self.relin_keys)

    def run(self, steps, inputs, outputs=None, backend="native", **fields):
        """A job's outputs in SEAL 4.4's format, and its outcome. Inputs are SEAL's objects."""
        objects = {
            "params": self.parms,
            "relin_keys": self.relin_keys,
            "galois_keys": self.galois_keys,
        }
        request = {
            "op": f"{self.scheme}.evaluate",
            **{name: name for name in objects},
            "inputs": {name: name for name in inputs},
            "circuit": steps,
            "outputs": outputs or [steps[-1]["out"]],
            "format": {"version": "4.4"} if self.scheme == "ckks" else {},
        }
        return evaluate(request | fields, objects | inputs, backend)


party = functools.cache(Party)


class Ran(NamedTuple):
    outputs: list[bytes]
    summaries: list
    metrics: dict
    warnings: list[str]


def saved(value):
    if isinstance(value, bytes):
        return value
    return value.to_bytes() if hasattr(value, "to_bytes") else value.to_string()


def operand(value, kind=None):
    if isinstance(value, InMemory):
        return value
    data = saved(value)
    return InMemory(
        data, summarize(data, "plaintext" if isinstance(value, seal.Plaintext) else kind)
    )


@functools.cache
def _evaluator():
    return Evaluator(Backends(["native", "gmpy2"], (), 1), Cache(64 << 20), Control())


def check(fields, objects):
    """The request, its inputs and its estimate. It does none of the job's work."""
    operation = OPERATIONS[fields["op"]]
    request = operation.request_type.model_validate(fields)
    inputs = Inputs({name: operand(x) for name, x in objects.items()}, _evaluator().cache)
    return request, inputs, operation.check(request, inputs)


def evaluate(fields, objects, backend="native"):
    """With no backend, it only checks the request and gives its plan."""
    request, inputs, _ = check(fields, objects)
    if backend is None:
        return inputs.latest_plan[1].plan
    outputs = InMemoryOutputs()
    outcome = _evaluator().evaluate(request, inputs, outputs, [backend])
    codes = [warning.code for warning in outcome.warnings]
    return Ran(outputs.contents, outputs.summaries, outcome.metrics, codes)


def step(out, op, *args, **options):
    return {"out": out, "op": op, "args": list(args), **options}


def correction(data):
    """A BGV ciphertext's correction factor, from its place in an uncompressed file."""
    return struct.unpack_from("<Q", saved(data), 81)[0]
