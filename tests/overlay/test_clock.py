"""Setting and measuring a board's clock, slower clocks, and the doctor's report of them."""

import json

import pytest
from typer.testing import CliRunner

from ciphermill_core.errors import UnavailableError
from ciphermill_overlay import processor, report
from ciphermill_overlay.backend import FpgaBackend
from ciphermill_service.cli import app
from tests.support.zynq import AFI_CONTROLS, IO_PLL_CTRL, plug_in_zynq


@pytest.fixture
def board(tmp_path, monkeypatch):
    return plug_in_zynq(tmp_path, monkeypatch)


def near(mhz):
    return pytest.approx(mhz, rel=0.002)


def test_the_clock_is_the_confirmed_one_and_the_ports_are_wide(board):
    backend = FpgaBackend()
    assert backend.take_usage().clock_mhz == near(1000 / 11)
    assert "measured at 90.9 MHz" in backend.describe()
    assert [board.words[control] for control in AFI_CONTROLS] == [0xF00] * 8
    backend.reset()
    assert board.loaded_at_mhz == [90.9, 90.9]


def test_vivados_divisors_do_not_slow_the_clock(tmp_path, monkeypatch):
    board = plug_in_zynq(tmp_path, monkeypatch, clock_mhz=None)
    assert FpgaBackend().take_usage().clock_mhz == near(150)
    assert board.loaded_at_mhz == [150]


@pytest.mark.parametrize(
    ("pll_mhz", "asked", "expected"),
    [(1000, 100, 100), (1000, 99, 1000 / 11), (1600, 90.909, 1600 / 18), (1000, 10, 10)],
)
def test_the_clock_is_never_above_the_one_asked_for(board, pll_mhz, asked, expected):
    board.words[IO_PLL_CTRL] = pll_mhz // 50 << 12
    processor.set_fclk(asked)
    assert board.mhz == near(expected)


def test_the_measured_clock_is_reported_not_the_one_that_pynq_believes(board):
    board.crystal_mhz = 100 / 3
    assert FpgaBackend().take_usage().clock_mhz == near(2000 / 33)


def test_a_clock_that_measures_too_fast_is_slowed(board):
    board.crystal_mhz = 55
    backend = FpgaBackend()
    assert board.mhz < 90.9
    assert "at 100.0 MHz (measured), the clock is above the confirmed 90.9" in backend.describe()


def test_after_a_failed_self_test_it_runs_a_step_below_the_first_clock_that_passes(board, caplog):
    board.fails_above_mhz = 80
    backend = FpgaBackend()
    assert board.loaded_at_mhz == [90.9, 71.4, 52.6]
    assert backend.take_usage().clock_mhz == near(1000 / 19)
    assert "slowed down because at 90.9 MHz (measured), the overlay failed" in backend.describe()
    assert "at 71.4 MHz (measured), it passed" in caplog.text
    backend.reset()
    assert board.loaded_at_mhz[-1] == 52.6


def test_with_no_safe_clock_it_names_each_trial_and_keeps_the_mmcm_locked(tmp_path, monkeypatch):
    board = plug_in_zynq(tmp_path, monkeypatch, clock_mhz=None)
    board.fails_above_mhz = 110
    with pytest.raises(UnavailableError, match=r"150.0 MHz.*failed.*100.0 MHz.*it passed$"):
        FpgaBackend()
    # The MMCM's oscillator is at about 1000 MHz, and holds its lock down to 600.
    assert min(board.loaded_at_mhz) > 0.6 * 150


def doctor(*arguments):
    # Nothing listens on port 1.
    return CliRunner().invoke(app, ["doctor", "--url", "http://127.0.0.1:1", *map(str, arguments)])


@pytest.fixture
def only_the_board(monkeypatch):
    monkeypatch.setattr("ciphermill_core.backends.names.BACKENDS", ("fpga",))
    monkeypatch.setattr(report, "_CASES", ("multiply-overlay-4096",))


@pytest.mark.usefixtures("board", "only_the_board")
def test_the_report_sets_measured_cycles_beside_simulated_ones(tmp_path):
    report.record("narrow16", tmp_path / "ciphermill.bit")
    done = doctor("--report", tmp_path / "report.json", "--api-key", "private")
    text = (tmp_path / "report.json").read_text()
    found = json.loads(text)
    overlay = found["overlay"]
    assert (overlay["confirmed_mhz"], overlay["timed_by"]) == (90.909, "nextpnr")
    assert overlay["self_test"] == [
        {"asked_mhz": 90.909, "measured_mhz": near(90.909), "failure": None}
    ]
    cycles = overlay["cycles"]["multiply-overlay-4096"]
    assert cycles["failure"] is None
    assert cycles["measured"] == pytest.approx(cycles["simulated"], rel=0.001)
    assert cycles["measured"] == pytest.approx(cycles["modelled"], rel=0.02)
    assert f"measured {cycles['measured']:,}, simulated {cycles['simulated']:,}" in done.stdout
    assert {"numpy", "pynq"} <= found["system"]["packages"].keys()
    assert "private" not in text
    assert "127.0.0.1" not in text


@pytest.mark.usefixtures("only_the_board")
def test_a_board_that_fails_still_gets_a_report(board, tmp_path):
    board.fails_above_mhz = 0
    assert doctor("--report", tmp_path / "report.json").exit_code == 0
    found = json.loads((tmp_path / "report.json").read_text())
    assert found["overlay"] is None
    assert found["backends"][0]["reason"].count("failed its self-test") == 5


def test_a_report_that_cannot_be_written_is_refused_before_the_board_is_loaded(board, tmp_path):
    done = doctor("--report", tmp_path / "absent/report.json")
    assert (done.exit_code, board.downloads) == (1, 0)
    assert "No such file or directory" in done.output
