"""The build command and its Tcl flow, under tclsh with a stand-in for Vivado."""

import os
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

from ciphermill_overlay.profiles import BOARDS, PROFILES
from overlay.boards import wrappers

ROOT = Path(__file__).parents[2]
VIVADO = {"PROGRESS": "100%", "SETUP": "0.12", "HOLD": "0.01", "BOARD_FILES": "xilinx.com:b:1.0"}


@pytest.fixture
def build(tmp_path):
    """Builds in a folder whose name means something to Tcl."""
    program = tmp_path / "vivado"
    program.write_text(f'#!/bin/sh\nexec tclsh "{Path(__file__).with_name("vivado.tcl")}" "$@"\n')
    program.chmod(0o755)
    out = tmp_path / "my [boards] $here {é"

    def run(*arguments, path=f"{tmp_path}:{os.environ['PATH']}", **findings):
        done = subprocess.run(
            [sys.executable, "-m", "overlay.boards.build", *arguments, "--out", out],
            cwd=ROOT,
            env={**os.environ, **VIVADO, **findings, "PATH": path, "LC_ALL": "C.UTF-8"},
            capture_output=True,
            text=True,
        )
        return done, sorted(file.name for file in out.glob("*/ciphermill.*"))

    return run


def calls(done, command):
    lines = (line.split("\t") for line in done.stdout.splitlines())
    return [arguments for name, *arguments in lines if name == command]


@pytest.mark.parametrize("board", BOARDS)
def test_one_command_makes_a_whole_design(build, board):
    done, files = build(board)
    assert done.returncode == 0, done.stderr
    assert files == ["ciphermill.bit", "ciphermill.hwh"]
    profile = PROFILES[BOARDS[board].profiles[0]]
    assert calls(done, "create_project")[0][-1] == BOARDS[board].part
    properties = calls(done, "set_property")
    assert ["clock", "CONFIG.CLKOUT1_REQUESTED_OUT_FREQ", str(profile.clock_mhz)] in properties
    widths = [value for _, key, value in properties if re.search("S_?AXI.*_DATA_WIDTH", key)]
    assert widths == [str(profile.port_bits)] * 4

    # Every bus and pin that the wrapper declares is connected, and nothing is driven twice.
    (wrapper,) = (Path(path) for (path,) in calls(done, "add_files") if wrappers.TOP in path)
    declared = set(re.findall(r'X_INTERFACE_INFO = "\S+ (\w+) ', wrapper.read_text()))
    buses, nets = (
        calls(done, "connect_bd_intf_net"),
        dict(map(reversed, calls(done, "connect_bd_net"))),
    )
    ends = [end for pair in (*buses, *nets.items()) for end in pair]
    assert {end.removeprefix("mill/") for end in ends if end.startswith("mill/")} == declared
    assert set(Counter(end for bus in buses for end in bus).values()) == {1}
    assert len(nets) == len(calls(done, "connect_bd_net"))
    for end in (end for bus in buses for end in bus if re.search(r"/[SM]0\d_AXI$", end)):
        assert nets[end.replace("_AXI", "_ACLK")] == nets["mill/clk"]
        assert end.replace("_AXI", "_ARESETN") in nets

    # Each master reaches memory through a port of its own, and is given that port's addresses.
    segments = {call[-2]: call[-1] for call in calls(done, "assign_bd_address")}
    for master in (*wrappers.READ_PORTS, wrappers.WRITE_PORT):
        bridge = dict(buses)[f"mill/{master}"].removesuffix("/S00_AXI")
        port = re.search(r"HP\d", dict(buses)[f"{bridge}/M00_AXI"])[0]
        assert f"/{port}_DDR_LOW" in segments[f"mill/{master}"]


@pytest.mark.parametrize(
    ("findings", "message"),
    [
        ({"SETUP": "-0.001"}, "timing is missed at 200 MHz: setup slack is -0.001 ns"),
        ({"HOLD": "-0.2"}, "hold slack is -0.2 ns"),
        ({"SETUP": ""}, "the clock is not constrained"),
        ({"PROGRESS": "40%"}, "implementation failed: place_design ERROR"),
        ({"BOARD_FILES": ""}, "no board files for *:kv260_som:*"),
    ],
)
def test_a_failed_build_leaves_no_bitstream_even_from_before(build, findings, message):
    assert build("kv260")[1]
    done, files = build("kv260", **findings)
    assert (done.returncode, files) == (1, [])
    assert message in done.stderr


def test_a_profile_for_other_ports_is_refused(build):
    done, _ = build("pynq-z2", "--profile", "wide16")
    assert done.returncode == 2
    assert "choose wide8 or narrow16" in done.stderr


@pytest.mark.parametrize(("board", "divisors"), [("pynq-z2", ["10", "1"]), ("kv260", ["4", "4"])])
def test_only_the_pynq_z2s_divisors_are_made_to_suit_its_pll(build, tmp_path, board, divisors):
    build(board)
    (description,) = tmp_path.glob("*/*/ciphermill.hwh")
    assert re.findall(r'VALUE="(\d+)"', description.read_text()) == divisors


def test_a_missing_vivado_is_named(build):
    done, _ = build("zcu104", path="")
    assert done.returncode == 1
    assert "vivado is not on the PATH" in done.stderr
