"""Each fault is planted in a copy of the HDL, and the check beside it has to fail."""

import pytest

from ciphermill_overlay.profiles import DESIGNS
from hdl.formal import prover
from hdl.tb import runner
from tests.hdl.small import NARROW, TRIMMED


def fault(name, check, file, old, new, *, in_ci=False):
    marks = () if in_ci else pytest.mark.long
    return pytest.param(check, (f"mill_{file}.sv", old, new), id=name, marks=marks)


@pytest.mark.parametrize(
    ("test", "edit"),
    [
        fault(
            "a sum equal to q is not reduced",
            "butterflies",
            "lane",
            "{2'b0, modulus};",
            "{2'b0, modulus} - 1'b1;",
        ),
        fault(
            "the accumulator drops a carry",
            "longest_sums",
            "montgomery",
            " + $bits(sum_high_q)'(carry_q)",
            "",
        ),
    ],
)
def test_the_lanes_bench_catches(test, edit):
    assert list(runner.run_lane(NARROW, edit=edit, only=test).values()) == [False]


@pytest.mark.long
def test_the_lanes_bench_catches_a_borrow_lost_between_two_dsps():
    edit = ("mill_montgomery.sv", "{borrow_q, late_second_q}", "late_second_q")
    assert list(runner.run_lane(TRIMMED, edit=edit, only="butterflies").values()) == [False]


@pytest.mark.parametrize(
    ("check", "edit"),
    [
        fault(
            "write data moves on while the slave stalls",
            "transfers strided",
            "store",
            " && (!w_valid_o || w_ready_i);",
            ";",
        ),
        fault(
            "an instruction does not wait",
            "transfers a_long_program",
            "queue",
            ">= instruction_o.waits[unit]",
            ">= 16'd0",
        ),
        fault(
            "the key stream runs past its end",
            "transfers expand",
            "expand",
            "if (ended_q) mask_q <= '0;",
            "if (ended_q) mask_q <= '1;",
        ),
        fault(
            "a carry is lost between rows",
            "vector carries",
            "carry",
            "carry_q && !first_q",
            "1'b0",
        ),
        fault(
            "a widened word is doubled",
            "vector join",
            "sequencer",
            "step_d.pass = 1'b1;",
            "",
        ),
        fault(
            "a stage reads rows that are still in the lanes",
            "vector spread",
            "sequencer",
            "gap_q     <= stage_gap_q;",
            "gap_q <= '0;",
        ),
        fault(
            "the inbox takes a bank that the lanes are writing",
            "vector loads_and_stores",
            "banks",
            "= !lanes_write_q[inbox_bank];",
            "= 1'b1;",
        ),
        fault(
            "a tap keeps the last stream's bits",
            "shifter shifted",
            "tap",
            "begun_q <= 1'b0;",
            "begun_q <= used_i;",
        ),
    ],
)
def test_the_units_benches_catch(check, edit):
    bench, test = check.split()
    profile = DESIGNS["shift128"] if bench == "shifter" else NARROW
    assert list(runner.run_block(bench, profile, edit=edit, only=test).values()) == [False]


@pytest.mark.parametrize(
    ("name", "edit"),
    [
        fault(
            "banks by the lowest bit alone",
            "banks",
            "banks",
            "^row[RowBits-2:0]};",
            "row[0]};",
        ),
        fault(
            "factors from the source's half",
            "banks",
            "sequencer",
            "{!read_row[RowBits-1],",
            "{read_row[RowBits-1],",
        ),
        fault(
            "a write response is withdrawn",
            "registers",
            "registers",
            " || (s_b_valid_o && !s_b_ready_i)",
            "",
            in_ci=True,
        ),
        fault(
            "a burst crosses 4 KB",
            "load",
            "bursts",
            "BurstBits'(~beat_q[BurstBits-1:0])",
            "MaxBurst - 1",
        ),
        fault(
            "a store retires before its response",
            "store",
            "store",
            " && unanswered_q == '0;",
            ";",
        ),
        fault(
            "a fetch is withdrawn",
            "fetch",
            "fetch",
            "ask || (ar_valid_o && !ar_ready_i)",
            "ask",
        ),
        fault("a queue ignores a unit", "queue", "queue", "int unit = 0;", "int unit = 1;"),
        fault("two sources at once", "inbox", "inbox", "open &= !valid_i[source];", ""),
    ],
)
def test_the_proofs_catch(name, edit):
    assert not prover.proves(name, edit=edit)
