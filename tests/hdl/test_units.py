"""Run the cocotb testbenches in hdl/tb."""

import pytest

from ciphermill_overlay.profiles import DESIGNS, PROFILES
from hdl.tb import runner
from tests.hdl.small import NARROW, TRIMMED, WIDE

PUBLISHED_LANES = [profile for profile in DESIGNS.values() if profile.moduli]


def check(results):
    assert results, "no test ran"
    assert [name for name, passed in results.items() if not passed] == []


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.long)


def label(value):
    return getattr(value, "name", value)


@pytest.mark.parametrize("profile", [NARROW, TRIMMED, WIDE, *map(slow, PUBLISHED_LANES)], ids=label)
def test_lane(profile):
    check(runner.run_lane(profile))


def test_the_zynqs_control_port():
    check(runner.run_module("control_port", NARROW, {}))


@pytest.mark.parametrize(
    ("bench", "profile"),
    [
        ("transfers", NARROW),
        ("vector", NARROW),
        slow("shifter", DESIGNS["shift64"]),
        ("shifter", DESIGNS["shift128"]),
        slow("shifter", DESIGNS["shift256"]),
        *(
            slow(bench, profile)
            for profile in (WIDE, *PROFILES.values())
            for bench in ("transfers", "vector")
        ),
    ],
    ids=label,
)
def test_units_with_stalls_on_every_channel(bench, profile):
    check(runner.run_block(bench, profile))
