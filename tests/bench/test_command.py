"""`ciphermill bench`, with runs too short to mean anything."""

import sys

import pytest
from rich.text import Text
from typer.testing import CliRunner

from ciphermill_bench.competitors import install
from ciphermill_bench.report import Report
from ciphermill_core.backends.fv_engine import ArrayEngine
from ciphermill_core.backends.native import NativeBackend
from ciphermill_service.cli import app

FV = ("--suite", "fv", "--size", "seal-4096", "--skip", "gmpy2")


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    """No driver is installed here."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr("cpuinfo.get_cpu_info", lambda: {"brand_raw": "Some CPU"})
    return tmp_path / "ciphermill/competitors"


def bench(*flags, status=0):
    result = CliRunner().invoke(app, ["bench", "--seconds", "0.002", *map(str, flags)])
    assert result.exit_code == status, (result.output, result.exception)
    return result


def report_of(*flags, status=0):
    return Report.model_validate_json(bench("--json", *flags, status=status).stdout)


def contenders(case):
    assert case.error is None
    assert all(figure.checked for figure in case.figures)
    return [figure.contender for figure in case.figures if figure.quantity == "time"]


def test_json_holds_figures_verdicts_and_versions(tmp_path):
    report = report_of(*FV[:4], "--out", tmp_path / "out.json")
    [case] = report.cases
    assert contenders(case) == ["native", "gmpy2", "SEAL"]
    assert case.targets[0].value == case.figures[2].median / case.figures[0].median
    assert {"ciphermill", "native", "gmpy2", "SEAL"} <= set(report.versions)
    assert report.missing["Lattigo"] == "ciphermill bench --install-competitors"
    assert Report.model_validate_json((tmp_path / "out.json").read_bytes()) == report


def test_without_seal_it_says_how_to_get_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "seal", None)
    printed = bench(*FV).stdout
    assert "not measured: native against SEAL" in printed
    assert "SEAL: pip install seal-python" in printed


def test_without_the_kernels_the_rest_still_runs(monkeypatch):
    monkeypatch.setattr(NativeBackend, "missing", staticmethod(lambda: "install Rust"))
    report = report_of(
        "--size", "4096x32", "--size", "small", "--suite", "poly", "--suite", "service"
    )
    assert [contenders(case) for case in report.cases] == [["gmpy2", "FLINT"]] * 2 + [[]]
    assert report.missing["native"] == "install Rust"


def test_a_wrong_product_fails_the_case(monkeypatch):
    monkeypatch.setattr(ArrayEngine, "multiply", lambda _, sums, *rest: [a for [(a, b)] in sums])
    [case] = report_of(*FV, status=1).cases
    assert "native gave a wrong result" in case.error
    assert (case.figures, case.targets[0].met) == ([], None)


def test_the_defaults_hold_the_main_job():
    listed = [line for line in bench("--list").stdout.splitlines() if line.endswith("(default)")]
    for case in ("fv.multiply, seal-8192 (", "cnt.encrypt, small ("):
        assert any(case in line for line in listed)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--suite", "ckks"], "'ckks'"),
        (["--size", "8192"], "seal-8192"),
        (["--suite", "poly", "--operation", "fv.multiply"], "poly.multiply"),
        (["--skip", "gmpy"], "cannot skip 'gmpy'"),
        (["--against", "no/such/ciphermill"], "is not a program"),
        (["--seconds", "0"], "greater"),
        (["--seconds", "nan"], "seconds"),
        ([*FV, "--out", "no/such/folder.json"], "cannot write"),
    ],
)
def test_bad_flags_are_explained(flags, cause):
    words = Text.from_ansi(bench(*flags, status=2).output).plain.replace("│", " ").split()
    assert cause in " ".join(words)


def test_installing_names_each_tool_that_is_missing(monkeypatch, cache):
    monkeypatch.setenv("PATH", str(cache))
    printed = bench("--install-competitors", status=1).stdout
    assert all(f"it needs {tool}" in printed for tool in ("Go", "Linux, and conda", "Rust"))
    assert not list(cache.glob("*/installed*"))


def install_driver(cache, script):
    folder = cache / "lattigo"
    folder.mkdir(parents=True)
    (folder / install._INSTALLED).touch()
    (folder / "driver").write_text(f"#!/bin/sh\n{script}\n")
    (folder / "driver").chmod(0o755)


def answering(verdict):
    return f'echo "72 $*"; while read line; do [ $line = run ] && echo 0.5 || echo {verdict}; done'


def test_a_driver_gets_the_size_of_q_and_keeps_its_own_time(cache):
    install_driver(cache, answering("true"))
    report = report_of(*FV)
    assert report.versions["Lattigo"] == "4096 65537 37 36 36"
    assert report.cases[0].figures[-1].median == 0.5


@pytest.mark.parametrize(
    ("script", "error"), [(answering("false"), "wrong result"), ("exit 3", "exited with status 3")]
)
def test_a_broken_driver_fails_the_case(cache, script, error):
    install_driver(cache, script)
    assert error in report_of(*FV, status=1).cases[0].error
