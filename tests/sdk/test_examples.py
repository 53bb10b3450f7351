"""The examples, run as a newcomer runs them."""

import os
import statistics
import subprocess
import sys
from pathlib import Path

import pytest

from examples import column_statistics, simon

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def example(url):
    def example(name, *args):
        command = [sys.executable, EXAMPLES / name, *args]
        env = os.environ | {"CIPHERMILL_URL": url}
        done = subprocess.run(command, env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    return example


def test_the_demo_is_right_both_ways_and_on_three_backends(example):
    rows = [line for line in example("demo.py").splitlines() if " right " in line]
    words = ("in process", "service", "native", "gmpy2", "fpga-sim")
    assert [sum(f" {word} " in row for row in rows) for word in words] == [4, 10, 8, 4, 2]
    assert all(("×" in row) == (" native " in row) for row in rows)


def test_simon_in_the_clear_gives_the_published_vector():
    assert simon.in_the_clear(0x656B696C20646E75, 44) == 0x44C8FC20B9DFA07A


def test_eight_rounds_of_simon_under_encryption(example):
    assert "16 of 16 blocks" in example("simon.py", "--params", "hepcloud-toy", "--rounds", "8")


def test_statistics_match_the_standard_librarys(example):
    values = [48200, 56750.5, 61000, 74500, 98250, 52400, 67900.25, 104000]
    output = example("column_statistics.py", EXAMPLES / "salaries.csv", "salary")
    found = {name: float(value) for name, value in map(str.split, output.splitlines())}
    expected = {"mean": statistics.mean(values), "variance": statistics.pvariance(values)}
    assert found == pytest.approx({"count": 8, **expected}, rel=1e-9)


@pytest.mark.parametrize("delimiter", ",;\t")
def test_a_column_is_read_as_spreadsheets_save_it(tmp_path, delimiter):
    text = 'Pay\n\nrole, Salary \na,"10.5"\nb,\n,\nc, -2\nd,4.82E+04\n'.replace(",", delimiter)
    (tmp_path / "pay").write_text(text, "utf-8-sig", newline="\r\n")
    assert column_statistics.read_column(tmp_path / "pay", "salary") == [10.5, -2, 48200]


@pytest.mark.parametrize(
    ("row", "fault"),
    [('a,"1,234"', "row 2: write '1,234'"), ("a,1,234", "more cells"), ("Total,5", "a total")],
)
def test_an_ambiguous_row_is_named(tmp_path, row, fault):
    (tmp_path / "pay").write_text(f"role,salary\n{row}\n")
    with pytest.raises(ValueError, match=fault):
        column_statistics.read_column(tmp_path / "pay", "salary")


def test_the_lookup_finds_its_record(example):
    assert example("private_lookup.py", "700").startswith("record 700: its square is 490000\n")
