"""Random circuits agree with plain arithmetic, and their estimates with what SEAL measures."""

import contextlib
import math
import random
import struct

import numpy as np
import pytest

from ciphermill_core.errors import BadInputError
from tests.schemes.parties import SCALE, T, correction, operand, party, saved, step

N = 64
CKKS_CHAINS = {
    "usual": ((60, *[40] * 6, 60), SCALE),
    "primes above the scale": ((60, *[45] * 6, 60), 2.0**35),
    "primes below the scale": ((60, 60, *[40] * 5, 60), 2.0**42),
}


def random_circuit(p, seed, scale):
    """Steps, their inputs at mixed levels, and each value in the clear."""
    draw, rng, is_ckks = random.Random(seed), np.random.default_rng(seed), p.scheme == "ckks"
    is_complex = is_ckks and seed % 2 == 1
    values = {name: p.draw(rng, is_complex) for name in ("a", "b", "c", "plain")}
    scales = [scale, scale, scale * draw.choice([1, 1, 1.37])]
    inputs = {
        name: p.encrypt(values[name], draw.choice([0, 0, 1, 2]), each)
        for name, each in zip("abc", scales, strict=True)
    }
    inputs["plain"] = p.encode(values["plain"], draw.choice([SCALE, 2.0**50]))
    names, steps, row = ["a", "b", "c"], [], N // 2

    def plain():
        if (kind := draw.randrange(5)) == 0:
            return "plain", values["plain"]
        if kind == 1:
            return (number := draw.choice([-1, 0, 1, 2])), number
        value = p.draw(rng, is_complex)
        value = value[0] if kind < 4 else value
        if is_complex:
            return {"real": value.real.tolist(), "imag": value.imag.tolist()}, value
        return np.array(value).tolist(), value

    def rotated(x, steps):
        return np.roll(x.reshape(-1, row), -steps, axis=1).ravel()

    while len(steps) < 4 + seed % 9:
        x, y = draw.choice(names[-3:]), draw.choice(names)
        (w, w_value), (v, v_value), count = plain(), plain(), draw.randrange(-9, 10)
        a, b, out = values[x], values[y], f"v{len(steps)}"
        rotate = "rotate_vector" if is_ckks else "rotate_rows"
        swap = "complex_conjugate" if is_ckks else "rotate_columns"
        chosen, value = draw.choice(
            [
                (step(out, "add", x, y), a + b),
                (step(out, "add", w, x, y), a + b + w_value),
                (step(out, "sub", x, y), a - b),
                (step(out, "sub", w, x), w_value - a),
                (step(out, "sub_plain", x, w), a - w_value),
                (step(out, "negate", x), -a),
                *[(step(out, "multiply", x, y), a * b)] * 3,
                (step(out, "square", x), a * a),
                *[(step(out, "multiply", w, x), a * w_value)] * 3,
                (step(out, "dot_plain", x, w, y, v), a * w_value + b * v_value),
                (step(out, rotate, x, steps=count), rotated(a, count)),
                (step(out, swap, x), a.conj() if is_ckks else np.roll(a, row)),
                (step(out, "sum_slots", x, length=3), a + rotated(a, 1) + rotated(a, 2)),
                (step(out, "mod_switch_to_next", x), a),
            ]
        )
        # The estimate of precision is for values of up to about 1.
        if not is_ckks or np.abs(value).max() < 2:
            steps.append(chosen)
            names.append(out)
            values[out] = value if is_ckks else value % T
    return steps, inputs, values


def results(p, seeds, scale=SCALE, **fields):
    """For each circuit that has enough levels: each of two outputs, its summary and its value."""
    for seed in seeds:
        steps, inputs, values = random_circuit(p, seed, scale)
        outputs = [steps[-1]["out"], steps[len(steps) // 2]["out"]]
        if p.scheme == "ckks" and seed % 3 == 0:
            fields["output_scales"] = dict.fromkeys(outputs, scale)
        else:
            fields.pop("output_scales", None)
        try:
            ran = p.run(steps, inputs, outputs, **fields)
        except BadInputError as error:
            assert error.code in ("out-of-levels", "scale-too-large"), seed  # noqa: PT017
            continue
        for name, data, summary in zip(outputs, ran.outputs, ran.summaries, strict=True):
            yield seed, data, summary, values[name]


def quick_and_long(quick):
    return [range(quick), pytest.param(range(quick, 20 * quick), marks=pytest.mark.long)]


@pytest.mark.parametrize("seeds", quick_and_long(60), ids=["quick", "long"])
@pytest.mark.parametrize("chain", CKKS_CHAINS)
def test_ckks_is_as_precise_as_it_says(chain, seeds):
    bits, scale = CKKS_CHAINS[chain]
    p, spare, poor = party("ckks", N, bits), [], 0
    for seed, data, summary, expected in results(p, seeds, scale, manage_levels=True):
        measured = -math.log2(np.abs(p.decrypt(data) - expected).max() + 2.0**-60)
        assert measured > summary.noise_budget_bits - 1, seed
        poor += measured < math.log2(scale) - 20
        spare.append(measured - summary.noise_budget_bits)
        if seed % 3 == 0 and p.load(data).coeff_modulus_size() > 1:
            assert p.load(data).scale() == scale, seed
    assert len(spare) > 1.6 * len(seeds)
    assert 0 < np.median(spare) < 4
    # A scale above the primes grows with each product, and bringing it back costs precision.
    assert poor <= (len(spare) / 100 if chain == "primes below the scale" else 0)


@pytest.mark.parametrize("seeds", quick_and_long(60), ids=["quick", "long"])
@pytest.mark.parametrize("manage_levels", [False, True])
def test_bgv_is_right_while_it_says_that_it_has_budget(manage_levels, seeds):
    p, spare, corrections = party("bgv", N, (50, *[45] * 5, 50)), [], set()
    for seed, data, summary, expected in results(p, seeds, manage_levels=manage_levels):
        if summary.noise_budget_bits >= 0:
            assert p.decrypt(data).tolist() == expected.tolist(), seed
            spare.append(p.budget(data) - summary.noise_budget_bits)
            assert spare[-1] > -2, seed
            corrections.add(correction(data))
    assert len(spare) > 1.6 * len(seeds)
    assert len(corrections) > 15
    assert 0 < np.median(spare) < 8


EXTREMES = [0, 1, -1, 0.5, 3e-308, 1e-200, 1e-30, 1e30, -1e200, 1.7e308]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seeds", quick_and_long(200), ids=["quick", "long"])
def test_extreme_constants_and_scales_are_computed_or_refused(seeds):
    p, answered = party("ckks", N, CKKS_CHAINS["usual"][0]), 0

    def with_scale(data, offset, scale):
        return data[:offset] + struct.pack("<d", scale) + data[offset + 8 :]

    for seed in seeds:
        draw, (steps, inputs, _) = random.Random(seed), random_circuit(p, seed, SCALE)
        for name, offset in (("a", 73), ("b", 73), ("plain", 56)):
            if draw.random() < 0.3:
                scale = abs(draw.choice(EXTREMES[1:]))
                inputs[name] = operand(
                    with_scale(saved(inputs[name]), offset, scale),
                    "plaintext" if name == "plain" else None,
                )
        for each in steps:
            real, imag = draw.choices(EXTREMES, k=2)
            extreme = draw.choice([real, [real], {"real": real, "imag": imag}])
            each["args"] = [x if isinstance(x, str) else extreme for x in each["args"]]
        fields = {"manage_levels": seed % 4 > 0}
        if seed % 4 == 1:
            fields["output_scales"] = {steps[-1]["out"]: draw.choice([1, 1e12, 1e30, 1.7e308])}
        with contextlib.suppress(BadInputError):
            answered += math.isfinite(p.run(steps, inputs, **fields).metrics["precision_bits"])
    assert answered > len(seeds) / 10
