"""Engines and keys for the integer schemes, and the schemes again in Python's own integers."""

import functools
import json

import safetensors.numpy
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from ciphermill_core.backends.gmp.integer import GmpIntegerEngine
from ciphermill_core.backends.native import _kernels
from ciphermill_core.backends.native.integer import NativeIntegerEngine
from ciphermill_core.integer import formats
from ciphermill_core.integer.keygen import generate_keys
from ciphermill_core.integer.params import named_params

CPU = ("gmpy2", "native")
EVERY_PATH = ("gmpy2", *_kernels.instruction_sets())


@functools.cache
def engine(name="native"):
    """`native` is the best instruction set on two threads; a named one runs on one."""
    if name == "gmpy2":
        return GmpIntegerEngine()
    if name == "native":
        return NativeIntegerEngine(2, _kernels.choose_instruction_set())
    return NativeIntegerEngine(1, name)


def keys(scheme="cnt", size="toy", owner="first"):
    """(secret, public). Each `owner` has a pair of their own."""
    return _keys(scheme, size, owner)


@functools.cache
def _keys(scheme, size, _):
    return generate_keys(named_params(scheme, size), engine())


def chi(seed, index, bits):
    counters = (index.to_bytes(8, "big") + j.to_bytes(8, "big") for j in range(bits // 128 + 1))
    blocks = Cipher(algorithms.AES(seed), modes.ECB()).encryptor().update(b"".join(counters))
    return number(blocks) & (1 << bits) - 1


def number(data):
    return int.from_bytes(bytes(data), "little")


def tensor(data, name):
    return safetensors.numpy.load(bytes(data))[name]


def centred(value, p):
    return (int(value) + p // 2) % p - p // 2


def noise_of(secret, ciphertext_bytes):
    """c mod p, centred, from the stored forms alone. Its parity is the bit."""
    p = number(tensor(formats.save_secret_key(secret), "p"))
    return centred(number(tensor(ciphertext_bytes, "c")), p)


def bits_of(secret, ciphertexts):
    saved = (c if isinstance(c, bytes) else formats.save_ciphertext(c) for c in ciphertexts)
    return [noise_of(secret, data) % 2 for data in saved]


def elements_of(public):
    """x_0 and the other elements, from the stored key alone."""
    data = formats.save_public_key(public)
    seed, gamma = bytes(tensor(data, "seed")), public.params.gamma
    rest = [chi(seed, i, gamma) - number(delta) for i, delta in enumerate(tensor(data, "delta"))]
    return number(tensor(data, "x0")), rest


def altered(data, metadata=(), **tensors):
    """A stored object with other metadata or tensors. None removes a tensor."""
    header = json.loads(data[8 : 8 + number(data[:8])])["__metadata__"]
    fields = safetensors.numpy.load(data) | tensors
    kept = {name: field for name, field in fields.items() if field is not None}
    return safetensors.numpy.save(kept, header | dict(metadata))


def bristol_text(inputs, gates, outputs):
    """Gates are (name, *inputs), and each sets the next wire. `outputs` are copied to the end."""
    gates = [*gates, *(("EQW", wire) for wire in outputs)]
    lines = [
        f"{len(wires)} 1 {' '.join(map(str, wires))} {inputs + index} {name}"
        for index, (name, *wires) in enumerate(gates)
    ]
    header = f"{len(gates)} {inputs + len(gates)}\n1 {inputs}\n1 {len(outputs)}\n"
    return "\n".join([header, *lines, ""])


def in_the_clear(bits, gates, outputs):
    wires = list(bits)
    for name, *read in gates:
        values = read if name == "EQ" else [wires[wire] for wire in read]
        a, b = values[0], values[-1]
        wires.append({"XOR": a ^ b, "AND": a & b, "INV": 1 - a, "EQW": a, "EQ": a}[name])
    return [wires[wire] for wire in outputs]
