"""Small valid objects and requests, the same on every run. The fuzzers start from these."""

import json
import random
import struct
from functools import cache

import gmpy2
import numpy as np
from gmpy2 import mpz

from ciphermill_core.bigint import limbs, stream
from ciphermill_core.integer import formats as integer_formats
from ciphermill_core.integer.keys import Ciphertext, PublicKey, SecretKey
from ciphermill_core.integer.params import CHECK_PRIME_BITS, CMNT, CNT
from ciphermill_core.ring import samples
from ciphermill_core.rlwe import arrays, formats
from ciphermill_core.rlwe import seal_objects as objects
from ciphermill_core.rlwe.named import find_primes
from ciphermill_core.rlwe.params import odd_ring_params, seal_params
from ciphermill_core.seal import container, layout, seeds, wrappers
from ciphermill_core.seal.container import Flavour

SEAL_RING = seal_params(16, find_primes(40, 32, 3), 97)
BGV_RING = seal_params(16, find_primes(40, 32, 4), 97, "bgv")
CKKS_RING = seal_params(16, find_primes(40, 32, 4), 0, "ckks")
ODD_RING = odd_ring_params(255, find_primes(30, 512, 3), 2, digit_primes=2)
FLAVOURS = (Flavour("3.6"), Flavour("4.1"), Flavour("4.0", "zlib"), Flavour("3.7", "zstd"))

CIRCUIT = b"5 8\n2 1 1\n1 2\n\n2 1 0 1 2 XOR\n1 1 2 3 INV\n1 1 1 4 EQ\n1 1 0 5 EQW\n"
CIRCUIT += b"4 2 2 3 4 5 6 7 MAND\n"
MATRIX = arrays.save(np.arange(6).reshape(2, 3))
POLYNOMIAL = b'[1, "-2", 0, "340282366920938463463374607431768211456", 1]'


@cache
def fv_objects(params=SEAL_RING, flavour=FLAVOURS[0]):
    rng = np.random.default_rng(0)
    key = samples.random_key(params, rng)
    fresh = samples.random_ciphertext(params, params.top_level, rng)
    plain = rng.integers(0, params.t or 2, params.n, np.uint64)
    scale = {"fv": 1, "bgv": 5, "ckks": 2.0**35}[params.scheme]
    pieces = {
        "ciphertext": formats.save_ciphertext(fresh, params, flavour, scale),
        "low": formats.save_ciphertext(fresh[:, :1], params, flavour, scale),
        "three_parts": formats.save_ciphertext(
            np.concatenate([fresh, fresh[:1]]), params, flavour, scale
        ),
    }
    if params.negacyclic:
        pieces |= {
            "params": objects.save_params(params, flavour),
            "plaintext": objects.save_plaintext(plain, params, flavour),
            "transformed": objects.save_plaintext(
                fresh[0], params, flavour, 1 if params.t else 2.0**119
            ),
            "secret_key": objects.save_plaintext(key[0, 0], params, flavour),
            "public_key": objects.save_public_key(key[0], params, flavour),
            "relin_keys": objects.save_relin_key(key, params, flavour),
            "galois_keys": objects.save_galois_keys({3: key, 31: key}, params, flavour),
            "seeded": _seeded(fresh, params, flavour),
        }
    else:
        pieces |= {
            "params": formats.save_params(params),
            "plaintext": formats.save_plaintext(plain, params),
            "secret_key": formats.save_secret_key(key[0, 0], params),
            "public_key": formats.save_public_key(key[0], params),
            "relin_keys": formats.save_relin_key(key, params),
        }
    files = {name: b"".join(each) for name, each in pieces.items()}
    return files if params.negacyclic else _sorted_headers(files)


def safetensors(header, payload):
    text = json.dumps(header, sort_keys=True).encode()
    return struct.pack("<Q", len(text)) + text + payload


def split_safetensors(data):
    end = 8 + int.from_bytes(data[:8], "little")
    return json.loads(data[8:end]), data[end:]


def _sorted_headers(files):
    """The library writes metadata in a random order."""
    return {name: safetensors(*split_safetensors(data)) for name, data in files.items()}


def _seeded(words, params, flavour):
    """A ciphertext whose second part is a seed, which SEAL writes and we only read."""
    half = layout.Ciphertext(
        layout.CiphertextFields(params.id_at(params.top_level), False, words.shape), words[0]
    )
    seed = container.wrap_nested([bytes([seeds.SHAKE256, *range(64)])], flavour)
    return container.wrap([*layout.write_ciphertext(half, flavour), *seed], flavour)


@cache
def integer_objects(scheme):
    """Keys that pass every check of their form, though no secret lies behind them."""
    params = {"cnt": CNT, "cmnt": CMNT}[scheme]["toy"]
    rng, width = random.Random(0), limbs.byte_length(params.correction_bits)
    x0 = mpz(rng.getrandbits(params.gamma)).bit_set(params.gamma - 1).bit_set(0)
    prime = int(gmpy2.next_prime(1 << CHECK_PRIME_BITS - 1))
    seed, corrections = bytes(stream.SEED_BYTES), np.zeros((params.elements, width), np.uint8)
    residues = np.zeros(params.elements, np.uint64)
    key = PublicKey(params, x0, seed, corrections, prime, residues, mpz(0))
    elements = key.elements(0, params.elements)
    residues[:] = [int(elements.expand(i) % prime) for i in range(params.elements)]
    secret = SecretKey(params, key.fingerprint, gmpy2.next_prime(1 << params.eta - 1))
    ciphertext = Ciphertext(params, key.fingerprint, mpz(rng.getrandbits(64)), 30.0)
    files = {
        "public_key": integer_formats.save_public_key(key),
        "secret_key": integer_formats.save_secret_key(secret),
        "ciphertext": integer_formats.save_ciphertext(ciphertext),
    }
    return _sorted_headers(files)


def wrapped_objects():
    """A Pyfhel context, a TenSEAL vector, and TenSEAL contexts without and with a secret key."""
    fv = fv_objects()

    def field(number, value):
        return wrappers._pack_varint(number << 3 | 2) + wrappers._pack_varint(len(value)) + value

    public = field(1, fv["params"]) + field(2, b"\x08\x01" + field(4, fv["relin_keys"]))
    return [
        struct.pack("<iQ3id", 128, 3, 40, 40, 40, 1.0) + fv["params"],
        wrappers.write_tenseal_vector(wrappers.TensealVector([16, 300], [fv["low"]] * 2)),
        public,
        public + field(3, field(1, fv["secret_key"])),
    ]


def frames(*contents):
    return b"".join(struct.pack("<Q", len(each)) + each for each in contents)


@cache
def job_objects():
    """The objects that `JOBS` name, each with the kind to upload it as."""
    families = {
        "fv": fv_objects(),
        "odd": fv_objects(ODD_RING),
        "bgv": fv_objects(BGV_RING, FLAVOURS[2]),
        "ckks": fv_objects(CKKS_RING),
        "cnt": integer_objects("cnt"),
        "cmnt": integer_objects("cmnt"),
    }
    return {
        f"{family}_{name}": (data, "plaintext" if name == "transformed" else None)
        for family, members in families.items()
        for name, data in members.items()
        if name != "secret_key"
    } | {
        "bristol": (CIRCUIT, None),
        "wires": (b"2 4\n2 1 1\n1 2\n2 1 0 1 2 XOR\n1 1 2 3 INV\n", "circuit"),
        "poly": (POLYNOMIAL, "polynomial"),
        "no_terms": (b"[]", None),
        "big": (bytes(range(256)), "integer"),
        "zero": (b"", "integer"),
        "matrix": (MATRIX, None),
    }


def _step(out, op, *args, **options):
    return {"out": out, "op": op, "args": list(args), **options}


def _evaluate(*steps):
    inputs = {"x": "fv_ciphertext", "y": "fv_low", "w": "fv_plaintext", "v": "fv_transformed"}
    circuit = {"inputs": inputs, "circuit": list(steps), "outputs": [steps[-1]["out"]]}
    return {"op": "fv.evaluate", **_FV_KEYS, "galois_keys": "fv_galois_keys", **circuit}


def _in_scheme(scheme, *steps, **fields):
    keys = {kind: f"{scheme}_{kind}" for kind in ("params", "relin_keys", "galois_keys")}
    inputs = {"x": "ciphertext", "y": "low", "z": "three_parts", "v": "transformed"}
    inputs = {name: f"{scheme}_{kind}" for name, kind in inputs.items()}
    inputs["m"] = "matrix"
    return _evaluate(*steps) | {"op": f"{scheme}.evaluate", "inputs": inputs, **keys, **fields}


_FV_KEYS = {"params": "fv_params", "relin_keys": "fv_relin_keys"}
_ODD_KEYS = {"params": "odd_params", "relin_keys": "odd_relin_keys"}
_ZSTD = {"version": "4.1", "compression": "zstd"}
JOBS = [
    {"op": "fv.multiply", **_FV_KEYS, "pairs": [["fv_seeded", "fv_three_parts"]], "format": _ZSTD},
    {"op": "fv.multiply", **_ODD_KEYS, "pairs": [["odd_ciphertext", "odd_low"]], "expires_in": 900},
    {"op": "fv.evaluate", **_ODD_KEYS, "circuit": "bristol", "inputs": ["odd_ciphertext"] * 2},
    _evaluate(_step("a", "multiply", "x", "y"), _step("b", "sub", "a", "x")),
    _evaluate(_step("a", "square", "x"), _step("b", "relinearize", "a")),
    _evaluate(_step("a", "add_plain", "x", 5), _step("b", "sub_plain", "a", [1, -2, 3])),
    _evaluate(_step("a", "multiply_plain", "x", {"coefficients": [0, 1]})),
    _evaluate(_step("a", "dot_plain", "x", "w", "y", "v"), _step("b", "negate", "a")),
    _evaluate(_step("a", "rotate_rows", "x", steps=1), _step("b", "rotate_columns", "a")),
    _evaluate(_step("a", "apply_galois", "x", element=3), _step("b", "add", "a", "y")),
    _evaluate(_step("a", "mod_switch_to_next", "x"), _step("b", "mod_switch_to", "a", level=1)),
    _evaluate(_step("a", "sum_slots", "x", length=2)),
    _evaluate(_step("a", "scatter", "x", "y", sources=[1, 2], targets=[0, 0])) | {"shrink": True},
    _in_scheme("bgv", _step("a", "conv2d", "z", "m", shape=[2, 4], stride=[1, 2], chunk=0)),
    _in_scheme("ckks", _step("a", "matmul", "m", "x", shape=[3]), manage_levels=True),
    _in_scheme("bgv", _step("a", "square", "z"), _step("b", "add", "a", "y", "v", 3, [1, 2])),
    _in_scheme(
        "bgv",
        _step("a", "dot_plain", "x", 2, "z", "v"),
        _step("b", "square", "a"),
        manage_levels=True,
    ),
    _in_scheme(
        "ckks", _step("a", "multiply", "x", 0.5, scale=1e9), _step("b", "rescale_to_next", "a")
    ),
    _in_scheme(
        "ckks",
        _step("a", "add", "z", [0.5], {"real": 1, "imag": 2}),
        _step("b", "sum_slots", "a", length=2),
    ),
    _in_scheme(
        "ckks",
        _step("a", "multiply", "x", "z"),
        _step("c", "dot_plain", "a", 0.5, "x", "v"),
        _step("d", "complex_conjugate", "c"),
        _step("b", "add", "d", "y", 1.5),
        manage_levels=True,
        output_scales={"b": 2.0**35},
    ),
    {"op": "cnt.encrypt", "public_key": "cnt_public_key", "bits": "01", "low_weight": False},
    {"op": "cmnt.encrypt", "public_key": "cmnt_public_key", "bits": "1", "backend": "native"},
    {
        "op": "cnt.evaluate",
        "public_key": "cnt_public_key",
        "circuit": "wires",
        "inputs": ["cnt_ciphertext"] * 2,
    },
    {"op": "int.multiply", "a": "big", "b": "poly", "modulus": "big"},
    {"op": "poly.multiply", "a": "poly", "b": "no_terms", "f": "poly", "q": "12289"},
]
JOB_TEXTS = [json.dumps(job).encode() for job in JOBS]
