"""The examples, run as a newcomer runs them."""

import importlib
import os
import random
import re
import statistics
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import ciphermill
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


@pytest.fixture
def module(monkeypatch):
    """Imports an example as running it would, with its neighbours at hand."""
    monkeypatch.syspath_prepend(EXAMPLES)
    return importlib.import_module


def test_a_lookup_on_the_service_finds_the_corners_of_a_ragged_table(module, client):
    rng, indices = random.Random(0), [0, 6 * 113 - 1, 6 * 113, 799]
    records = [rng.randbytes(288) for _ in range(799)] + [b"\xff" * 288]
    found = module("private_lookup").look_up(client, records, indices)
    assert list(found) == [records[index] for index in indices]


def test_covariances_match_the_standard_librarys_in_a_small_reply(module):
    table = np.random.default_rng(0).uniform(0, 300, (442, 3)).round(2)
    means, covariances, size = module("covariance").statistics(ciphermill.Local(), table)
    columns = table.T.tolist()
    assert means == pytest.approx(list(map(statistics.fmean, columns)), rel=1e-12)
    expected = [[statistics.covariance(x, y) * 441 / 442 for x in columns] for y in columns]
    assert covariances == pytest.approx(np.array(expected), abs=1e-9)
    assert size < 300_000


def test_a_projection_is_the_plain_product(module):
    rng = np.random.default_rng(0)
    vectors, matrix = rng.uniform(-1, 1, (2, 256)), rng.uniform(-1, 1, (256, 64))
    found = module("projection").project(ciphermill.Local(), vectors, matrix)
    assert found == pytest.approx(vectors @ matrix, abs=1e-4)


def test_the_network_scores_a_digit_as_plain_loops_do(module):
    digits = module("digits")
    images, labels = digits.load()
    model, image = digits.train(images[:500], labels[:500], steps=60), images[-1]
    kernels, bias1, hidden, bias2, output, bias3 = model
    first = [
        (image[y : y + 7, x : x + 7] * kernel).sum() + bias.item()
        for kernel, bias in zip(kernels, bias1, strict=True)
        for y in range(0, 22, 3)
        for x in range(0, 22, 3)
    ]
    expected = (np.square(first) @ hidden + bias2) ** 2 @ output + bias3
    assert digits.layers(image[None], model)[-1][0] == pytest.approx(expected)
    [found] = module("digit_network").encrypted_scores(ciphermill.Local(), image[None], model)
    assert found == pytest.approx(expected, abs=0.02 * np.abs(expected).max())


@pytest.mark.long
@pytest.mark.parametrize("flags", [(), ("--service",)])
@pytest.mark.parametrize("name", ["projection.py", "digit_network.py"])
def test_encrypted_digits_are_read_as_well_as_plain_ones(example, name, flags):
    output = example(name, "--images", "20", *flags)
    plain, encrypted = map(int, re.findall(r"(\d+) of 20 right", output))
    assert encrypted == plain >= 17


@pytest.mark.long
@pytest.mark.parametrize("flags", [(), ("--service",)])
def test_the_covariances_are_printed(example, flags):
    output = example("covariance.py", *flags)
    assert "age    48.52   171.46\n" in output
    size, error = re.search(r"took ([\d,]+) bytes.* is (\S+)\.$", output).groups()
    assert int(size.replace(",", "")) < 300_000
    assert float(error) < 1e-9
