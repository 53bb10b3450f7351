"""The assembler's waits and encoding, against sets of rows and the instruction set's decoder."""

import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ciphermill_overlay import isa
from ciphermill_overlay.assembler import Assembler, Rows
from ciphermill_overlay.isa import Opcode, Space, Unit
from tests.support.overlay import NARROW

PLACES = st.builds(
    Rows,
    st.sampled_from([None, None, Space.CONSTANTS, Space.WORK]),
    st.integers(0, 12),
    st.integers(1, 4),
    st.integers(1, 3),
    st.integers(0, 5),
)


@st.composite
def instructions(draw):
    opcode = draw(st.sampled_from(list(isa.FORMATS)))
    fields = {
        x.name: draw(st.sampled_from([0, 1, 2**x.bits - 1])) for x in isa.FORMATS[opcode].fields
    }
    reads, writes = draw(st.lists(PLACES, max_size=2)), [draw(PLACES)]
    return opcode, reads, writes, draw(st.integers(1, NARROW.latency)), fields


def rows_of(places):
    return {
        (space, first + segment * stride + row)
        for space, first, rows, segments, stride in places
        for segment in range(segments)
        for row in range(rows)
    }


@given(st.lists(instructions(), min_size=1, max_size=16))
def test_an_instruction_waits_for_all_that_it_must_and_for_nothing_else(program):
    assembler = Assembler(NARROW)
    for *arguments, fields in program:
        assembler.emit(*arguments, **fields)
    [launch] = assembler.finish()
    code = list(launch.instructions())[: len(program)]
    assert list(map(isa.decode, code)) == [(x[0], x[4]) for x in program]

    units = [isa.UNITS[x[0]] for x in program]
    of_unit = [[i for i in range(len(units)) if units[i] == unit] for unit in Unit]
    reads, writes = ([rows_of(x[k]) for x in program] for k in (1, 2))

    def conflict(i, j):
        return writes[i] & (reads[j] | writes[j]) or reads[i] & writes[j]

    # What has surely finished when each instruction starts.
    finished = []
    for j, instruction in enumerate(code):
        done = set().union(*(finished[i] for i in of_unit[units[j]] if i < j))
        for queue, count in zip(of_unit, isa.decode_waits(instruction), strict=True):
            assert not count or conflict(queue[count - 1], j)
            done.update(queue[:count], *(finished[i] for i in queue[:count]))
        finished.append(done)
    for i, j in itertools.combinations(range(len(program)), 2):
        if units[i] != units[j] and conflict(i, j):
            assert i in finished[j]
        elif units[i] == units[j] == Unit.VECTOR and writes[i] & reads[j]:
            between = sum(program[k][3] for k in of_unit[Unit.VECTOR] if i < k < j)
            assert i in finished[j] or between >= NARROW.latency


@pytest.mark.parametrize("rows", [-1, 1 << isa.ROW_BITS])
def test_a_field_out_of_range_is_named(rows):
    assembler = Assembler(NARROW)
    assembler.emit(Opcode.DOT, [], [Rows(None, 0, 1)], 1, rows=rows)
    with pytest.raises(ValueError, match=f"DOT.rows is {rows}, outside 0 to 16383"):
        assembler.finish()
