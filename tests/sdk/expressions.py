"""Random expressions over handles, each with the value that plain numbers give it.

BGV takes FV's expressions. CKKS takes the same kinds, on fractions.

`released.json` records which of FV's the first release answered rightly. After a change here, run
this file with that release's Python and service to renew it:

    python tests/sdk/expressions.py URL
"""

import hashlib
import json
import random
import sys
import warnings
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import seal
import tenseal

import ciphermill

RECORD = Path(__file__).with_name("released.json")
COUNT = 4000
T = 40961
# Insecure and quick. TenSEAL allows no n below 4096 that has room for products.
N, TENSEAL_N = 64, 4096

# Each library's inputs: a shape, and for a tensor whether its first axis is batched.
INPUTS = {
    "own": [(1,), (3,), (3,), (4,), (33,), (N,), (N,), (N + 5,), (2 * N,)],
    "seal": [(1,), (3,), (3,), (4,), (40,), (N,), (N,)],
    "vector": [(1,), (3,), (3,), (4,), (TENSEAL_N,), (TENSEAL_N + 2,)],
    "tensor": [(1,), (1, 1), (2,), (3,), (2, 1), (2, 2), (2, 2), (2, 3), (3, 2), (2, 1, 2)],
    "batched": [(3,), (1, 2), (3, 2), (3, 2), (2, 2), (2, 2, 2), (3, 1, 2)],
}
BINARY = {
    "({} + {})": np.add,
    "({} - {})": np.subtract,
    "({} * {})": np.multiply,
    "({} @ {})": np.matmul,
    "np.add({}, {})": np.add,
    "np.subtract({}, {})": np.subtract,
    "np.multiply({}, {})": np.multiply,
    "np.matmul({}, {})": np.matmul,
    "np.dot({}, {})": np.dot,
    "np.inner({}, {})": np.inner,
}
# Mostly what a circuit of sums and products does not compute, or that the SDK does not offer.
OTHERS = [
    *("np.prod({})", "np.max({})", "np.mean({})", "np.cumsum({})", "np.flip({})", "np.abs({})"),
    *("np.roll({}, 1)", "np.outer({0}, {0})", "np.add.reduce({})", "np.where({0}, {0}, 0)"),
    *("np.sum({}, initial=5)", "np.convolve({}, [1, 1])", "({} == 0)", "({} != [1])", "({} < 3)"),
    *("({} / 2)", "({} // 2)", "({} % 3)", "({} ** 0.5)", "({} ** -1)", "(2 ** {})", "({} & 1)"),
    *("abs({})", "bool({})", "list({})", "sum({})", "max({})", "({} * 1.5)", "({} + '1')"),
    *("({} + {{1, 2, 3}})", "({} + {{0: 1}})", "({} + None)", "({} + [])", "({} << 1)"),
]
# Those of them that the SDK does offer.
WITH_A_MEANING = {
    "np.cumsum({})": np.cumsum,
    "np.flip({})": np.flip,
    "np.convolve({}, [1, 1])": lambda x: np.convolve(x, [1, 1]),
    "np.roll({}, 1)": lambda x: np.roll(x, 1),
    "np.outer({0}, {0})": lambda x: np.outer(x, x),
}
# These have a meaning on real numbers.
FOR_REALS = {"({} / 2)": lambda x: x / 2, "({} * 1.5)": lambda x: x * 1.5}


def values_of(library, index, real=False):
    shape = INPUTS[library][index]
    draw = random.Random(f"{library}{index}")
    values = np.array([draw.randint(-9, 9) for _ in range(np.prod(shape))], object).reshape(shape)
    return values / 10 if real else values


class Draw(random.Random):
    """For `real` numbers, `peak` is the largest value met, which an error grows with."""

    real, peak = False, 0


@dataclass(frozen=True)
class Case:
    """`value` is None where the expression has no meaning. `library` is None for a constant."""

    text: str
    value: np.ndarray | None
    library: str | None = None
    encoded: bool = False
    peak: float = 0
    too_slow: bool = False

    @property
    def slots(self):
        return TENSEAL_N if self.library == "vector" else N


def case(seed, real=False):
    draw = Draw(seed)
    draw.real = real
    library = draw.choice(["own", "own", "seal", "vector", "tensor", "tensor", "batched"])
    if draw.random() < 0.06:
        index = draw.randrange(2, len(INPUTS[library]))
        others = [text for text in OTHERS if not (real and text in FOR_REALS)]
        text, values = draw.choice(others), values_of(library, index, real)
        function = WITH_A_MEANING.get(text) or (np.mean if real and "mean" in text else None)
        text = text.format(f"{library}[{index}]")
        if function and values.size > 4 * N:
            return Case(text, None, library, too_slow=True)
        return _applied(text, library, function, values) if function else Case(text, None, library)
    depth = draw.choice([1, 2, 3] if library in ("own", "seal") else [1, 1, 2])
    return replace(_expression(draw, library, depth), peak=draw.peak)


def _expression(draw, library, depth, like=None):
    found = _any_expression(draw, library, depth, like)
    if draw.real and found.value is not None:
        draw.peak = max(draw.peak, np.abs(found.value.astype(float)).max())
    return found


def _any_expression(draw, library, depth, like):
    if depth == 0:
        return _input(draw, library, like)
    left = _expression(draw, library, depth - 1, like)
    if left.value is None:
        return left
    if draw.random() < 0.3:
        return _unary(draw, left)
    if draw.random() < 0.5:
        right = _constant(draw, left)
    else:
        # These pairs share their keys, so they can be mixed.
        related = {"own": "seal", "seal": "own", "tensor": "vector", "batched": "tensor"}
        other = related.get(library, "tensor") if draw.random() < 0.1 else library
        right = _expression(draw, other, draw.randrange(depth), left.value.shape)
    text = draw.choice(list(BINARY)[: 4 if draw.random() < 0.7 else None])
    return _binary(text, *draw.sample([left, right], 2))


def _input(draw, library, like):
    shapes = INPUTS[library]
    alike = [index for index, shape in enumerate(shapes) if shape == like]
    index = draw.choice(alike) if alike and draw.random() < 0.7 else draw.randrange(len(shapes))
    found = Case(f"{library}[{index}]", values_of(library, index, draw.real), library)
    if library in ("tensor", "batched") or draw.random() > 0.15:
        return found
    # A rotation acts on all the slots, whose contents are known only for a fresh input.
    steps, length, size = draw.choice([1, 2, -1, 0, None]), len(found.value), found.slots
    parts = [found.value[start : start + size] for start in range(0, length, size)]
    fill = np.resize if library == "vector" else _padded
    rows = np.array([fill(part, size) for part in parts]).reshape(len(parts), 2 - draw.real, -1)
    moved = rows[:, ::-1] if steps is None else np.roll(rows, -steps, axis=2)
    call = "rotate_columns()" if steps is None else f"rotate_rows({steps})"
    if draw.real:
        call = "conjugate()" if steps is None else f"rotate_vector({steps})"
    return Case(f"{found.text}.{call}", moved.ravel()[:length], library)


def _constant(draw, partner):
    if draw.random() < 0.3:
        if draw.real:
            value = draw.choice([0, 1, 3, -2, 0.3, -1.75, 1e-3, True])
            text = draw.choice(["{}", "{}", "np.float64({})", "np.array({})"]).format(value)
            return Case(f"({text})", np.array(float(value), object))
        value = draw.choice([0, 1, 3, -2, T - 1, -(T // 2), T + 3, True])
        text = draw.choice(["{}", "{}", "np.int64({})", "np.array({})"]).format(value)
        return Case(f"({text})", np.array(int(value), object))
    own = partner.value.shape
    shapes = [(1,), (2,), (3,), (2, 2), (3, 1), (1, 3), (3, 2), own[-1:], own[::-1], *[own] * 7]
    shape, first = draw.choice(shapes) or (2,), draw.randrange(7)
    text = f"numbers({first}, {shape})"
    forms = ["{}", "{}.tolist()", "{}.tolist()", "{}.astype(np.int8)", "plain({})"]
    form = draw.choice(forms if len(shape) == 1 else forms[:-1])
    encoded = form.startswith("plain")
    if draw.real:
        text, form = f"fractions({first}, {shape})", form.replace("int8", "float32")
    values = (fractions if draw.real else numbers)(first, shape)
    return Case(form.format(text), values.astype(object), encoded=encoded)


def numbers(first, shape):
    return ((first + np.arange(np.prod(shape))) % 7 - 3).reshape(shape)


def fractions(first, shape):
    return numbers(first, shape) * 0.375


def _unary(draw, operand):
    power, axis = draw.randrange(4), draw.choice([0, 1, -1, 2, None])
    text, function = draw.choice(
        [
            ("(-{})", np.negative),
            ("np.negative({})", np.negative),
            ("np.square({})", np.square),
            (f"({{}} ** {power})", lambda x: x**power),
            (f"({{}} ** {power})", lambda x: x**power),
            (f"np.power({{}}, np.int64({power}))", lambda x: x**power),
            ("np.polyval([2, 0, -1], {})", lambda x: 2 * x * x - 1),
            ("{}.sum()", lambda x: _sum(x, 0)),
            ("{}.sum()", lambda x: _sum(x, 0)),
            (f"{{}}.sum({axis})", lambda x: _sum(x, axis)),
            ("np.sum({})", np.sum),
            *(FOR_REALS.items() if draw.real else ()),
        ]
    )
    return _applied(text.format(operand.text), operand.library, function, operand.value)


def _sum(values, axis):
    if values.ndim == 0 and axis is not None:
        raise ValueError("no such axis")
    return values.sum(axis)


def _binary(text, left, right):
    function, text = BINARY[text], text.format(left.text, right.text)
    libraries = [each.library for each in (left, right) if each.library]
    if left.value is None or right.value is None:
        return Case(text, None, libraries[0])
    a, b = _as_seal_pads(left, right), _as_seal_pads(right, left)
    tensors = [library for library in libraries if library in ("tensor", "batched")]
    library = libraries[0]
    if tensors and "vector" in libraries:
        vector, tensor = (left, right) if left.library == "vector" else (right, left)
        # A tensor of one element acts as a vector of length 1, and otherwise the reverse.
        single = tensor.value.size == 1 and function in (np.add, np.subtract, np.multiply)
        library = "vector" if single and (vector is left or len(vector.value) > 1) else tensors[0]
        a, b = (x.ravel() if library == "vector" else x for x in (a, b))
    return _applied(text, library, function, a, b)


def _as_seal_pads(operand, partner):
    """A short list, beside one full ciphertext, is what SEAL's encoder makes of it."""
    value = operand.value
    if operand.library or value.ndim != 1 or partner.library not in ("own", "seal"):
        return value
    # An encoded plaintext fills the slots: those of a SEAL ciphertext, or of any full one.
    length = len(partner.value)
    if operand.encoded and length > 1 and (partner.library == "seal" or len(value) == N):
        return _padded(value, max(length, len(value)))[:length] if length <= N else value
    return _padded(value, N) if length == N and len(value) < N else value


def _padded(values, length):
    return np.concatenate([values, np.zeros(length - len(values), object)])


def _applied(text, library, function, *operands):
    try:
        value = np.array(function(*operands), object)
    except ValueError:
        return Case(text, None, library)
    if library not in ("tensor", "batched"):
        value = np.atleast_1d(value)
    return Case(text, value, library)


class _Handles(dict):
    """Made when first used, so that an input which is refused fails only its own expressions."""

    def __init__(self, session, objects, lengths):
        self._make = lambda index: session.input(objects[index], lengths[index])

    def __missing__(self, index):
        return self.setdefault(index, self._make(index))


class _Copies:
    """TenSEAL's CKKS brings the right operand of a sum down to the left one's level, in place."""

    def __init__(self, objects):
        self._objects = objects

    def __getitem__(self, index):
        original = self._objects[index]
        return type(original).load(original.context(), original.serialize())


def _tenseal(real):
    """A context, and what makes its vectors and its tensors."""
    if real:
        bits = [46, 31, 31, 31, 31, 48]
        context = tenseal.context(tenseal.SCHEME_TYPE.CKKS, 2 * TENSEAL_N, -1, bits, n_threads=1)
        context.global_scale = 2.0**31
    else:
        bits = [31, 31, 30, 17]
        context = tenseal.context(tenseal.SCHEME_TYPE.BFV, TENSEAL_N, T, bits, n_threads=1)
    context.generate_galois_keys()
    if real:
        return context, tenseal.ckks_vector, tenseal.ckks_tensor
    return context, tenseal.bfv_vector, tenseal.bfv_tensor


class Bench:
    """Keys and inputs in each library, and sessions for them on a `Client` or a `Local`."""

    def __init__(self, where, scheme="fv"):
        self.real = real = scheme == "ckks"
        parms = seal.EncryptionParameters(getattr(seal.scheme_type, scheme.replace("fv", "bfv")))
        # CKKS has half as many slots as coefficients.
        parms.set_poly_modulus_degree(N << real)
        bits = [60, *[40] * 8, 60] if real else [49] * 7
        parms.set_coeff_modulus(seal.CoeffModulus.Create(N << real, bits))
        if not real:
            parms.set_plain_modulus(T)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            kind = getattr(ciphermill, f"{scheme.capitalize()}Keys")
            self.keys = kind.generate(parms.to_bytes(), rotations="all")
        loader = seal.SEALContext(parms, True, seal.sec_level_type.none).from_cipher_str
        makers = {
            "own": self.keys.encrypt,
            "seal": lambda values: loader(bytes(self.keys.encrypt(values))),
        }
        self.sessions = dict.fromkeys(makers, getattr(where, scheme)(self.keys))
        if scheme != "bgv":  # TenSEAL has none.
            context, vector, tensor = _tenseal(real)
            self.context = context
            makers["vector"] = lambda values: vector(context, values)
            makers["tensor"] = lambda values: tensor(context, values)
            makers["batched"] = lambda values: tensor(context, values, batch=True)
            self.sessions = dict.fromkeys(makers, getattr(where, scheme)(context)) | self.sessions
        self.objects, self.handles = {}, {}
        for name in makers:
            plain = [values_of(name, index, real).tolist() for index in range(len(INPUTS[name]))]
            self.objects[name] = list(map(makers[name], plain))
            lengths = [len(values) if name == "seal" else None for values in plain]
            self.handles[name] = _Handles(self.sessions[name], self.objects[name], lengths)

    def through_handles(self, case):
        """The decrypted result, or None with the warning that it is unlikely to decrypt."""
        session = self.sessions[case.library]
        with warnings.catch_warnings(record=True) as warned:
            warnings.simplefilter("always")
            warnings.filterwarnings("error", "a handle is always true")
            handle = eval(case.text, self._names(self.handles, session.plain))
            result = session.evaluate(handle)
        if any("unlikely to decrypt" in str(warning.message) for warning in warned):
            return None
        if isinstance(result, seal.Ciphertext | list):
            chunks = result if isinstance(result, list) else [result]
            values = [value for c in chunks for value in self.keys.decrypt(c.to_string())]
            return np.array(values[: len(handle)]).reshape(handle.shape)
        if isinstance(result, ciphermill.Ciphertext):
            return np.array(self.keys.decrypt(result))
        found = _decrypted(result)
        # TenSEAL's vectors have no shape.
        return found.reshape(handle.shape) if type(result).__name__.endswith("Vector") else found

    def through_tenseal(self, case):
        """What TenSEAL itself makes of the expression, or None if it takes no such thing."""
        text = case.text.replace(".tolist()", "").replace(".astype(np.int8)", "")
        text = text.replace(".astype(np.float32)", "")
        # NumPy would take TenSEAL's object for a number. TenSEAL's own x ** 0 loses a batch, and
        # it drops values where it should stretch the tensor of three axes to fit one of two.
        if "np." in text or ("batched" in text and "** 0" in text) or "tensor[9]" in text:
            return None
        names = self._names({name: _Copies(x) for name, x in self.objects.items()}, None)
        names["numbers"] = lambda *arguments: numbers(*arguments).tolist()
        names["fractions"] = lambda *arguments: fractions(*arguments).tolist()
        try:
            return _decrypted(eval(text, names))
        except (AttributeError, RuntimeError, TypeError, ValueError):
            return None

    def _names(self, inputs, plain):
        return {"np": np, "numbers": numbers, "fractions": fractions, "plain": plain, **inputs}


def _decrypted(result):
    plain = result.decrypt()
    return np.array(plain) if isinstance(plain, list) else np.array(plain.raw).reshape(plain.shape)


def same(found, expected):
    if found is None or expected is None:
        return False
    return found.shape == expected.shape and not np.any((found.astype(object) - expected) % T)


def close(found, expected, tolerance):
    if found is None or expected is None:
        return False
    return (
        found.shape == expected.shape and np.abs(found - expected.astype(float)).max() < tolerance
    )


def digest():
    return hashlib.sha256("\n".join(case(seed).text for seed in range(COUNT)).encode()).hexdigest()


def answered_by_the_release():
    record = json.loads(RECORD.read_text())
    assert record["digest"] == digest(), f"the expressions have changed; see {__file__}"
    return {seed for seed in range(COUNT) if int(record["right"], 16) >> seed & 1}


def _write_record(url):
    bench, right, wrong = Bench(ciphermill.Client(url)), 0, 0
    for seed in range(COUNT):
        try:
            found = bench.through_handles(each := case(seed))
        except Exception:  # That release raised errors of all kinds.
            continue
        right |= same(found, each.value) << seed
        wrong += found is not None and not same(found, each.value)
    RECORD.write_text(json.dumps({"digest": digest(), "right": f"{right:x}"}, indent=2) + "\n")
    print(f"of {COUNT}, {right.bit_count()} were right and {wrong} silently wrong")


if __name__ == "__main__":
    _write_record(sys.argv[1])
