"""What the open flow decides for itself: the paths' times, the clock, and the DSP blocks' pins."""

import sys

import pytest

from ciphermill_core.errors import UnavailableError
from ciphermill_overlay.profiles import PROFILES, ROUTED
from overlay.boards import build, hwh, open_flow, paths

CELLS = {
    "buffer": ("BUFGCTRL", []),
    "one": ("PSEUDO_VCC", []),
    "a": ("SLICE_FFX", ["IOPATH CK Q (300:325:350) (300:325:350)"]),
    r"b\[0\]": ("SLICE_FFX", ["SETUPHOLD (posedge D) (posedge CK) (100:100:100) (200:200:200)"]),
    "lut": ("SLICE_LUTX", ["IOPATH A1 O6 (100:112:125) (100:112:125)"]),
    "ram/DPR0": ("SLICE_LUTX", ["IOPATH A1 O6 (100:112:125) (100:112:125)"]),
    "dsp": ("DSP48E1_DSP48E1", []),
    "full": ("DSP48E1_DSP48E1", []),
    "ps": ("PS7_PS7", []),
}
CLOCKS = {"a/CK": 500, r"b\[0\]/CK": 700, "ram/DPR0/CLK": 500, "dsp/CLK": 500}
CLOCKS["ps/SAXIHP0ACLK"] = CLOCKS["full/CLK"] = 500
B = r"b\[0\]/D"


def timed(*wires):
    """Of a design with those cells and these wires, written as nextpnr writes SDF."""
    wires = [*wires, *(("buffer/O", pin, delay) for pin, delay in CLOCKS.items())]
    lines = ['(CELLTYPE "top")', "(INSTANCE )"]
    lines += [f"  (INTERCONNECT {a} {b} ({t}:{t}:{t}) ({t}:{t}:{t}))\n" for a, b, t in wires]
    for name, (kind, entries) in CELLS.items():
        lines += [f'(CELLTYPE "{kind}")', f"(INSTANCE {name})", *(f"({e})" for e in entries)]
    return paths.analyse(lines, {"dsp": {"MREG"}, "full": {"AREG", "MREG", "PREG"}})


@pytest.mark.parametrize(
    ("wires", "picoseconds"),
    [
        ([("a/Q", "lut/A1", 1000), ("lut/O6", B, 400)], 350 + 1000 + 125 + 400 + 100 - 200),
        ([("a/Q", "dsp/A3", 1000), ("one/Y", "dsp/CEM", 9000)], 350 + 1000 + 1928),
        ([("dsp/P7", B, 1000)], 2305 + 1000 + 100 - 200),
        ([("a/Q", "full/A3", 1000)], 350 + 1000 + 362),
        ([("a/Q", "full/B3", 1000)], 350 + 1000 + 1928),
        ([("full/P7", B, 1000)], 434 + 1000 + 100 - 200),
        ([("ps/SAXIHP0RVALID", B, 1000)], 1507 + 1000 + 100 - 200),
        ([("a/Q", "ps/SAXIHP0RREADY", 1000), ("a/Q", "ps/IRQF2P0", 9000)], 350 + 1000 + 1038),
        ([("a/Q", "ram/DPR0/A1", 100), ("ram/DPR0/O6", B, 400)], 1472 + 400 + 100 - 200),
        ([("a/Q", "ram/DPR0/A1", 2000), ("ram/DPR0/O6", B, 400)], 350 + 2000 + 125 + 400 - 100),
        ([("a/Q", "ram/DPR0/DI2", 1000)], 350 + 1000 + 600),
    ],
)
def test_the_period_covers_the_cells_that_the_router_does_not_time(wires, picoseconds):
    assert timed(*wires).period_ns == picoseconds / 1000


def test_a_late_clock_eats_the_hold_time():
    timing = timed(("a/Q", B, 60))
    assert (timing.hold_slack_ns, timing.longest) == (-0.04, ["a/Q", "b[0]/D"])
    with pytest.raises(UnavailableError, match=r"b\[0\]/D misses its hold time by 0\.040 ns"):
        open_flow.choose_clock(200, timing, None)


@pytest.mark.parametrize(
    ("router_mhz", "period_ns", "wanted", "divisor"),
    [(110.1, 9, None, 10), (109.9, 9, None, 11), (200, 10, None, 11), (120, 8, 90.909, 11)],
)
def test_the_clock_keeps_its_margin_below_both_reports(router_mhz, period_ns, wanted, divisor):
    timing = paths.Timing(period_ns, [], 0.1, "")
    assert open_flow.choose_clock(router_mhz, timing, wanted) == 1000 / divisor


def test_a_missed_clock_names_the_one_that_would_do():
    with pytest.raises(UnavailableError, match=r"missed at 100\.0 MHz.*CLOCK=90\.909"):
        open_flow.choose_clock(105, paths.Timing(9, [], 0.1, ""), 100)


def test_each_recorded_clock_is_one_that_the_processor_makes():
    for clock in ROUTED.values():
        assert hwh.clock_at_most(clock.mhz) == pytest.approx(clock.mhz, abs=0.001)


def test_the_dsps_tied_pins_get_their_constants_once():
    block = "DSP_L_X14Y5.DSP48.DSP_1"
    lines = list(open_flow.tie_dsp_pins([f"{block}.ZIS_OPMODE_INVERTED[6]", "INT_L_X0Y0.A.B"]))
    zeros = [("ALUMODE", 2), ("ALUMODE", 3), *(("INMODE", i) for i in range(5))]
    assert set(lines[2:]) == {
        "DSP_L_X14Y5.DSP_1_OPMODE6.DSP_VCC_L",
        *(f"DSP_L_X14Y5.DSP_1_{bus}{i}.DSP_GND_L" for bus, i in zeros),
        *(f"{block}.ZIS_{bus}_INVERTED[{i}]" for bus, i in zeros),
    }
    assert list(open_flow.tie_dsp_pins(lines)) == lines


@pytest.mark.parametrize(("mreg", "addend"), [("0", "0"), ("1", 17)])
def test_a_dsp_with_a_path_through_it_is_refused(mreg, addend):
    cell = {"type": "DSP48E1", "parameters": {"MREG": mreg, "PREG": "0"}}
    with pytest.raises(UnavailableError, match="DSP block tile lacks the registers"):
        open_flow.checked_dsps({"tile": {**cell, "connections": {"C": [addend]}}})


@pytest.fixture
def main(tmp_path, monkeypatch):
    """The build command, on a machine without Vivado."""
    monkeypatch.setenv("PATH", "")

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["build", *arguments, "--out", str(tmp_path)])
        with pytest.raises(SystemExit) as stop:
            build.main()
        return stop.value.code

    return run


def test_it_is_the_default_without_vivado_and_a_failure_leaves_no_file(main, tmp_path, monkeypatch):
    def fail(board, profile, folder, *_):
        (folder / "ciphermill.bit").touch()
        raise UnavailableError(profile.name)

    monkeypatch.setattr(open_flow, "build", fail)
    assert PROFILES[main("pynq-z2").removeprefix("The build failed: ")] in ROUTED
    assert list(tmp_path.glob("*/*")) == []


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["kv260", "--tools", "open"], "cannot build for kv260, which needs Vivado"),
        (["pynq-z2", "--tools", "vivado", "--clock", "90"], "are for the open tools"),
        (["pynq-z2", "--clock", "nan"], "--clock must be from 15.9 to 250 MHz"),
    ],
)
def test_a_bad_option_is_refused_before_any_work(main, capsys, arguments, message):
    assert main(*arguments) == 2
    assert message in capsys.readouterr().err
