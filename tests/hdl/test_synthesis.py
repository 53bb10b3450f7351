"""Yosys's figures, and the check that a profile fits its board."""

from dataclasses import replace

import pytest

from ciphermill_core.errors import UnavailableError
from ciphermill_overlay import synthesis
from ciphermill_overlay.explore import manual, points
from ciphermill_overlay.profiles import BOARDS, DESIGNS, PROFILES

Z2, NARROW16 = BOARDS["pynq-z2"], PROFILES["narrow16"]


def test_a_lane_takes_seven_dsps_and_suits_150_mhz():
    figures = synthesis.synthesise_module("mill_lane", {"WordBits": 32})
    assert (figures.resources.dsp, figures.resources.bram) == (7, 0)
    assert 500 < figures.resources.lut < 800
    assert synthesis.misfits(figures, NARROW16, Z2) == []
    (problem,) = synthesis.misfits(figures, replace(NARROW16, clock_mhz=300), Z2)
    assert "300 MHz allows 2.33" in problem


def test_every_recorded_profile_fits_its_boards():
    assert manual.misfits() == []


def test_a_profile_that_exceeds_its_board_fails():
    problems = "; ".join(
        synthesis.misfits(points.recorded_figures(PROFILES["wide16"]), NARROW16, Z2)
    )
    for exceeded in ("LUT where 45,220 are usable", "DSP where 220", "URAM where 0"):
        assert exceeded in problems


def test_the_published_budgets_of_dsps_hold():
    assert points.recorded_figures(PROFILES["narrow32"]).resources.dsp <= 250
    assert {points.recorded_figures(p).resources.dsp for p in DESIGNS.values() if p.block_bits} == {
        0
    }


def test_a_missing_yosys_is_named(monkeypatch):
    monkeypatch.setenv("PATH", "")
    with pytest.raises(UnavailableError, match=r"yosys is not on the PATH.*conda"):
        synthesis.synthesise(NARROW16)


@pytest.mark.long
@pytest.mark.parametrize("profile", [*PROFILES.values(), *DESIGNS.values()], ids=lambda p: p.name)
def test_the_record_is_of_this_hdl(profile):
    assert points.is_recorded(profile), "run `make explore`"
