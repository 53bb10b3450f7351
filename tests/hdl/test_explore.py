"""`ciphermill overlay explore`."""

import json
from dataclasses import replace
from pathlib import Path

import pytest
from typer.testing import CliRunner

from ciphermill_overlay import synthesis
from ciphermill_overlay.explore import manual, points
from ciphermill_overlay.explore.workloads import WORKLOADS
from ciphermill_overlay.profiles import BOARDS, DESIGNS
from ciphermill_service.cli import app, overlay

ROOT = Path(__file__).parents[2]


@pytest.fixture
def explore(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda *arguments: CliRunner().invoke(
        app, ["overlay", "explore", *arguments], env={"COLUMNS": "200"}
    )


def test_the_options_offer_every_workload_and_board():
    assert [workload.value for workload in overlay.Workload] == list(WORKLOADS)
    assert [board.value for board in overlay.Board] == list(BOARDS)


@pytest.mark.long
def test_it_simulates_and_draws_the_papers_points_beside_ours(explore, monkeypatch):
    # Whether or not the record is current, Yosys would take minutes.
    monkeypatch.setattr(synthesis, "synthesise", points.recorded_figures)
    result = explore("--workload", "cnt-low-weight", "--design", "shift64", "--json")
    (design,) = json.loads(result.stdout)["designs"]
    # 158 products of 147,456 bits, at 64 bits a cycle and no better.
    assert 158 * 2304 < design["simulated_cycles"] < 1.1 * 158 * 2304
    assert design["dsp"] == 0
    chart = Path("designs.svg").read_text()
    assert all(f">{text}<" in chart for text in ("shift64", "Low weight, 64 bits", "DSP", "LUT"))


def test_changed_hardware_is_synthesised_again():
    assert not points.is_recorded(replace(DESIGNS["shift64"], rows=4096))


@pytest.mark.parametrize("board", BOARDS)
@pytest.mark.parametrize("workload", WORKLOADS)
def test_it_names_the_fastest_profile_that_the_board_can_serve(explore, board, workload):
    options = ("--recorded", "--no-chart", "--board", board, "--workload", workload)
    found = json.loads(explore(*options, "--json").stdout)
    times = {design["name"]: design["projected_ms"] for design in found["designs"]}
    assert found["best_profile"] == min(BOARDS[board].profiles, key=times.get)
    assert found["fastest"] == min(times, key=times.get)
    assert (
        f"make bitstream BOARD={board} PROFILE={found['best_profile']}" in explore(*options).stdout
    )


def test_a_faster_design_that_does_not_fit_is_not_named():
    slow = points.recorded("fv", points.designs("fv", "pynq-z2")[0])
    fast = replace(slow, cycles=1, figures=replace(slow.figures, path_ns=9.0))
    assert points.best([slow, fast]) is slow
    assert points.best([fast]) is None


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--board", "pynq-z2", "--design", "wide16"], "wide16 is not one of narrow16"),
        (["--chart", "chart.docx"], "it must end in .svg"),
        (["--chart", "nowhere/chart.svg"], "nowhere is not a folder"),
        (["--recorded", "--synthesise"], "--recorded runs no tools"),
    ],
)
def test_a_bad_option_is_refused_before_any_work(explore, arguments, message):
    result = explore(*arguments)
    assert result.exit_code == 2
    assert message in result.stderr


def test_a_missing_simulator_is_named(explore, monkeypatch):
    monkeypatch.setenv("PATH", "")
    result = explore("--no-chart")
    assert result.exit_code == 1
    assert "Verilator is not on the PATH" in result.stderr


def test_the_docs_hold_the_recorded_figures(monkeypatch):
    monkeypatch.chdir(ROOT)
    for path, text in manual.pages().items():
        assert path.read_text("utf-8") == text, "run `make synth`"
