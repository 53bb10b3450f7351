"""mill_lane against integers, with a different kind of step and modulus in every cycle."""

import random
from dataclasses import dataclass

import cocotb
from cocotb.clock import Clock
from cocotb.triggers import FallingEdge

from hdl.tb import common
from hdl.tb.common import edgy

PROFILE = common.profile()
WORD = 1 << PROFILE.value_bits
MODULI = PROFILE.moduli or (8193, 40961, 1073479681, WORD // 2 + 1, WORD - 8191)


@dataclass
class Step:
    q: int  # zero to divide by R and round
    u: int
    v: int
    w: int
    restart: bool = True
    inverse: bool = False


async def run(dut, steps):
    """Each step's x and y. Controls come at the cycles that the module's header gives."""
    product, reductions = PROFILE.product_cycles, PROFILE.reduction_steps
    t = product + 4 + PROFILE.reduction_cycles
    high_bits = len(dut.modulus_high_i) // reductions
    dut.carry_i.value = 0
    Clock(dut.clk_i, 10, "ns", impl="gpi").start()
    results = []
    for cycle in range(len(steps) + t + 2):
        await FallingEdge(dut.clk_i)
        at = [steps[(cycle - age) % len(steps)] for age in range(t + 2)]
        if cycle >= t + 2:
            results.append((int(dut.x_o.value), int(dut.y_o.value)))
        dut.u_i.value, dut.v_i.value, dut.w_i.value = at[0].u, at[0].v, at[2].w
        dut.inverse_in_i.value = at[0].inverse + 2 * at[1].inverse
        dut.modulus_in_i.value = at[1].q
        dut.restart_i.value = at[product + 2].restart
        dut.round_i.value = at[product + 2].q == 0
        highs = [(at[product + 3 + 2 * s].q >> 13) % (1 << high_bits) for s in range(reductions)]
        dut.modulus_high_i.value = common.join(highs, high_bits)
        dut.modulus_t_i.value = at[t - 1].q
        dut.pass_i.value = at[t].inverse
        dut.modulus_out_i.value = 0 if at[t + 1].inverse else at[t + 1].q
    return results


def over_radix(value, q):
    return value * pow(PROFILE.radix, -1, q) % q


@cocotb.test()
async def butterflies(dut):
    steps = [
        Step(q, edgy(q), edgy(q), edgy(q), inverse=random.random() < 0.5)
        for q in random.choices(MODULI, k=600)
    ]
    for step, result in zip(steps, await run(dut, steps), strict=True):
        q, u, v, w = step.q, step.u, step.v, step.w
        t = over_radix(v * w, q)
        forward, inverse = ((u + t) % q, (u - t) % q), ((u + v) % q, over_radix((v - u) * w, q))
        assert result == (inverse if step.inverse else forward), step


@cocotb.test()
async def longest_sums_of_the_largest_values(dut):
    steps = [Step(q, q - 1, q - 1, q - 1, restart=i == 0) for q in MODULI[-2:] for i in range(128)]
    for i, (step, (x, _)) in enumerate(zip(steps, await run(dut, steps), strict=True)):
        assert x == (over_radix(i % 128 + 1, step.q) - 1) % step.q, (i, step)


@cocotb.test(skip=bool(PROFILE.moduli))
async def unreduced_words_and_rounded_quotients(dut):
    steps = []
    for q in random.choices((0, *MODULI), k=60):
        steps += [Step(q, 0, edgy(WORD), edgy(q or WORD), restart=i == 0) for i in range(4)]
    total = 0
    for step, (x, _) in zip(steps, await run(dut, steps), strict=True):
        total = step.v * step.w + (0 if step.restart else total)
        rounded = (total + PROFILE.radix // 2) // PROFILE.radix
        assert x == (over_radix(total, step.q) if step.q else rounded), step
