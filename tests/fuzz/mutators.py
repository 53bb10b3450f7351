"""Changes that keep an input's outer layers valid, so that they reach the checks beneath.

Each takes the bytes and a `random.Random`, and raises `ValueError` if the bytes are not its kind.
"""

import json
import math
import struct

import atheris

from ciphermill_core.seal import container
from tests.fuzz.samples import safetensors, split_safetensors

_EDGES = [0, 1, 2, 3, 15, 16, 17, 64, 65, 255, 1 << 15, 1 << 16, 1 << 31, 1 << 32, 1 << 63]
_NUMBERS = [*_EDGES, *(-n for n in _EDGES), 2**64 - 1, 10**30, 10**400, 0.5, 1e308, math.nan]
_TEXTS = ["", " ", ".", "\0", "\ud800", "é٣", "-1", "nan", "1e999", "9" * 5000, "fv.x", "x.params"]
_ODD_VALUES = [None, True, [], {}, [[]], *_NUMBERS, *_TEXTS]
_DTYPES = {"U8": 1, "BOOL": 1, "F8_E5M2": 1, "BF16": 2, "I32": 4, "U32": 4, "F64": 8, "U64": 8}


def any_bytes(data, _):
    return atheris.Mutate(data, len(data) + 64)


def seal_body(data, rng):
    """Change the body, or one field of it, and give it a true header and compression."""
    header = container.HEADER
    if len(data) < header.size + 8 or not data.startswith(container.MAGIC):
        raise ValueError
    body = bytearray(data[header.size :])
    if rng.random() < 0.5:
        body = any_bytes(bytes(body), rng)
    else:
        # Fields are words, and a flag of one byte shifts those that follow it.
        offset = min(rng.choice((0, 1, 2)) + 8 * rng.randrange(24), len(body) - 8)
        struct.pack_into("<Q", body, offset, rng.choice(_EDGES))
    compression = rng.choice(("none", "none", *container.COMPRESSIONS))
    return b"".join(container.wrap([body], container.Flavour(f"{data[3]}.{data[4]}", compression)))


def json_value(words=()):
    """Change one value of a JSON text: to an odd one, one of `words`, or another in the text."""

    def mutate(data, rng):
        return json.dumps(_changed(json.loads(data), rng, list(words))).encode()

    return mutate


def safetensors_header(data, rng):
    header, payload = split_safetensors(data)
    return safetensors(_changed(header, rng, list(_DTYPES)), payload)


def safetensors_shape(data, rng):
    """Keep one tensor, with another shape or type and as many bytes as those need."""
    header, _ = split_safetensors(data)
    try:
        metadata = header.pop("__metadata__")
        name = rng.choice(sorted(header))
        shape, dtype = [min(abs(int(size)), 256) for size in header[name]["shape"]], "U32"
    except (AttributeError, LookupError, TypeError, OverflowError) as error:
        raise ValueError from error
    at = rng.randrange(len(shape) + 1)
    shape[at : at + rng.randrange(4)] = rng.choices((0, 1, 2, 3, 4), k=rng.randrange(3))
    dtype = rng.choice((dtype, "U8", rng.choice(list(_DTYPES))))
    size = math.prod(shape) * _DTYPES[dtype]
    if size > 1 << 16:
        raise ValueError
    tensor = {"dtype": dtype, "shape": shape, "data_offsets": [0, size]}
    return safetensors({"__metadata__": metadata, name: tensor}, bytes(size))


def one_word(data, rng):
    """Change one of a text's words to a number at an edge, or to another of its words."""
    lines = [line.split() for line in data.split(b"\n")]
    if not (line := rng.choice(lines)):
        raise ValueError
    choices = rng.choice(([b"%d" % n for n in _EDGES], data.split()))
    line[rng.randrange(len(line))] = rng.choice(choices)
    return b"\n".join(map(b" ".join, lines))


def _changed(document, rng, words):
    root = [document]
    places = list(_places(root))
    parent, key = rng.choice(places)
    others = json.loads(json.dumps([each[at] for each, at in places]))
    alike = [value for value in others + words + _ODD_VALUES if type(value) is type(parent[key])]
    value = rng.choice(rng.choice((alike, alike, words or others, _ODD_VALUES)))
    action = rng.random() if parent is not root else 1
    if action < 0.1:
        del parent[key]
    elif action < 0.2 and isinstance(parent, list):
        parent.insert(key, value)
    elif action < 0.2:
        parent[rng.choice(words + _TEXTS)] = rng.choice((parent[key], rng.choice(_NUMBERS)))
    else:
        parent[key] = value
    return root[0]


def _places(value):
    for key in value if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from _places(value[key])
