import pytest

from ciphermill_core import bristol
from ciphermill_core.errors import BadInputError, TooLargeError

HALF_ADDER = "2 4\n2 1 1\n1 2\n\n2 1 0 1 2 XOR\n2 1 0 1 3 AND\n"


def gates(data):
    return [gate[:3] for gate in bristol.parse(data).gates]


@pytest.mark.parametrize(
    "data",
    [
        HALF_ADDER.encode(),
        HALF_ADDER.encode("utf-8-sig"),
        HALF_ADDER.replace("\n", "\r\n").encode(),
        HALF_ADDER.replace("\n", "\r").encode(),
        HALF_ADDER.replace(" ", "\t").rstrip().lower().encode(),
        ("# a half adder\n" + HALF_ADDER.replace("\n", "  \n\n")).encode(),
    ],
)
def test_spellings_of_one_circuit(data):
    assert gates(data) == [("XOR", (0, 1), 2), ("AND", (0, 1), 3)]
    circuit = bristol.parse(data)
    assert (circuit.inputs, circuit.outputs) == (range(2), range(2, 4))


def test_mand_pairs_each_input_of_its_first_half_with_one_of_its_second():
    assert gates(b"1 6\n1 4\n1 2\n4 2 0 1 2 3 4 5 MAND") == [("AND", (0, 2), 4), ("AND", (1, 3), 5)]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("XOR", "NOR", "line 5: 'NOR' is not one of"),
        ("0 1 2 XOR", "0 3 2 XOR", "line 5: wire 3 is read before"),
        ("0 1 3 AND", "0 1 2 AND", "line 6: wire 2 is set twice"),
        ("0 1 3 AND", "0 1 4 AND", "line 6: wire 4 is past"),
        ("0 1 3 AND", "0 3 AND", "line 6: expected `2 1`"),
        ("0 1 3 AND", "0 -1 3 AND", "line 6: '-1' is not"),
        ("2 1 0 1 3 AND", "1 1 2 3 EQ", "line 6: EQ sets"),
        ("2 4\n", "3 4\n", "line 1: 3 gates are declared, but 2"),
        ("2 4\n", "2 5\n", "no gate sets output wire 4"),
        ("2 1 1\n1 2\n", "1 1 2\n", "line 2: .*older Bristol"),
        ("2 1 1\n", "2 4 1\n", "line 2: 5 input wires"),
        (HALF_ADDER, "", "ends before"),
    ],
)
def test_a_fault_is_named_with_its_line(old, new, cause):
    with pytest.raises(BadInputError, match=cause):
        bristol.parse(HALF_ADDER.replace(old, new).encode())


def test_other_encodings_are_named():
    with pytest.raises(BadInputError, match="UTF-8"):
        bristol.parse(HALF_ADDER.encode("utf-16"))


def test_the_limit_on_wires():
    with pytest.raises(TooLargeError):
        bristol.parse(b"1 99999999999\n1 1\n1 1\n")
