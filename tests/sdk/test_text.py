"""What people type, and what the command line makes of it."""

import json
from datetime import datetime

import pytest

from ciphermill import CiphermillWarning, InvalidInputError, Job
from ciphermill._cli import text
from ciphermill._cli.output import describe

pytestmark = pytest.mark.filterwarnings("error::ciphermill.CiphermillWarning")


@pytest.mark.parametrize(
    ("typed", "values"),
    [
        ("5", [5]),
        ("1,200", [1, 200]),
        ("100,200,300", [100, 200, 300]),
        ("100 200 300", [100, 200, 300]),
        ("1, 200, 35", [1, 200, 35]),
        ("[-4, +5,\n 6]\n", [-4, 5, 6]),
        ("\ufeff1200\r\n35\r\n40000\r\n\r\n", [1200, 35, 40000]),
        ("1;2;3;", [1, 2, 3]),
        ('"1200","35","-40"\n"7","8","9"\n,,\n', [1200, 35, -40, 7, 8, 9]),
        ("1,2,\n3,4,\n5", [1, 2, 3, 4, 5]),
        ("1,2,3\n4,5,6", [1, 2, 3, 4, 5, 6]),
        ("01,02\t03,04,05", [1, 2, 3, 4, 5]),
    ],
)
def test_lists_of_values(typed, values):
    assert text.parse_integers(typed) == values


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        ("", "no values"),
        ("[ ]", "no values"),
        ("5,,7", "value 2 is empty"),
        ("5, 6; ,7", "value 3 is empty"),
        (",5", "value 1 is empty"),
        ("1,200\n35\n40,000", "'1,200' may be several values, or a number with a comma"),
        ("1,200, 35", "'1,200' may be"),
        ('"1,200",35', "or one number"),
        ('1"2"', "not an integer"),
        ("40,000", "'40,000' may be"),
        ("1 200\n35", "'1 200' may be"),
        ("1\u202f200", "a space between its thousands"),
        ("1,5;2,5", "decimal comma"),
        ("1,5\n2\n3,25", "decimal comma"),
        ("1.200", "not an integer"),
        ("1e3", "not an integer"),
        ("1_000", "not an integer"),
        ("\u22125", "not an integer"),
        ("value\n5", "'value' is not an integer"),
    ],
)
def test_a_list_that_could_be_another_is_refused(typed, cause):
    with pytest.raises(InvalidInputError, match=cause):
        text.parse_integers(typed)


@pytest.mark.parametrize(
    ("typed", "values", "doubt"),
    [
        ("5\n\n7", [5, 7], "take no slot"),
        ("1,2,\n4,5,6", [1, 2, 4, 5, 6], "take no slot"),
        ("5\t\t7", [5, 7], "take no slot"),
        ("1,5\n2,5", [1, 5, 2, 5], "not as decimals"),
    ],
)
def test_a_likely_reading_is_taken_with_a_warning(typed, values, doubt):
    with pytest.warns(CiphermillWarning, match=doubt):
        assert text.parse_integers(typed) == values


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        ('{"steps": NaN}', "NaN is not a number"),
        ('{"steps": -Infinity}', "-Infinity is not a number"),
        ('{"steps": 1e999}', "1e999 is not a number"),
        ('{"out": "y", "out": "z"}', "'out' stands twice"),
        ('{"out": "\\ud800"}', "half of a character"),
        ('// squares x\n{"out": "y"}', r"no comments \(line 1"),
        ('# squares x\n{"out": "y"}', "no comments"),
        ('{\n/* y */ "out": "y"}', r"no comments \(line 2"),
        ('{"out": "y",}', "before a closing bracket"),
        ("{'out': 'y'}", "straight and double"),
        ("{\u201cout\u201d: 1}", "straight and double"),
        ('```json\n{"out": "y"}\n```', "remove the ```"),
        ('{"out": ', "ends too soon"),
    ],
)
def test_a_fault_in_json_is_named(tmp_path, typed, cause):
    (path := tmp_path / "circuit").write_text(typed, "utf-8")
    assert text.is_json(typed)
    with pytest.raises(InvalidInputError, match=cause):
        text.read_json_objects(path)


def test_a_bristol_circuit_may_have_brackets_in_its_comments():
    assert not text.is_json("# out[0] = {a and b}\r1 3 # [gates wires]\r2 1 1\r1 1\r2 1 0 1 2 AND")


def test_an_empty_file_is_named(tmp_path):
    (path := tmp_path / "empty").touch()
    with pytest.raises(InvalidInputError, match="is empty"):
        text.is_json(text.read_text(path))
    with pytest.warns(CiphermillWarning, match="is empty, and is read as 0"):
        text.warn_unless_raw(path)


def test_decimal_files(tmp_path):
    path, value = tmp_path / "a", 10**5000 + 7
    for typed in (f"1{7:05000}", f"\ufeff +1{7:05000}\r\n", f"1{0:02500}\\\n{7:02500}\n"):
        path.write_text(typed, "utf-8", newline="")
        assert int.from_bytes(text.read_decimal(path), "little") == value
    assert text.as_decimal(text.read_decimal(path)) == f"1{7:05000}\n".encode()
    for typed in ("", "-6", "1,200", "6\n7", "1e9", "0x10", "1_0", "\u0663"):
        path.write_text(typed, "utf-8")
        with pytest.raises(InvalidInputError, match="one unsigned integer"):
            text.read_decimal(path)


def line(**metrics):
    times = {"queue_s": 0, "compute_s": 0.002, "total_s": 1, "fallbacks": [], "speedup": 12.34}
    job = {"id": "j", "op": "fv.multiply", "status": "succeeded", "progress": 1, "outputs": []}
    job |= {"warnings": [], "created_at": datetime.now().isoformat(), "metrics": times | metrics}
    return describe(Job.model_validate_json(json.dumps(job))).partition(" on ")[2]


def test_a_speedup_names_both_thread_counts_and_is_left_out_where_it_means_nothing():
    assert line(backend="native", threads=2) == (
        "native, computing for 2.0 ms with 2 threads, 12.3× the speed of gmpy2 with 1 thread on "
        "that host (arithmetic only)"
    )
    assert line(backend="gmpy2", threads=1) == "gmpy2, computing for 2.0 ms with 1 thread"
    assert line(backend="fpga-sim", threads=1, cycles=50_000, projected_s=0.0005) == (
        "fpga-sim, simulated: 50,000 cycles, a projected 0.50 ms on a board; the simulator ran "
        "for 2.0 ms"
    )
