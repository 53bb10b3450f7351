"""Run the proofs in hdl/formal."""

import pytest

from hdl.formal import prover

NAMES = sorted(path.stem.removeprefix("prove_") for path in prover.FOLDER.glob("prove_*.sv"))


@pytest.mark.parametrize("name", NAMES)
def test_holds_for_all_time(name):
    assert prover.proves(name)


@pytest.mark.long
@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        ("banks", {"Lanes": 32, "RowBits": 12}),
        ("banks", {"Lanes": 8, "RowBits": 11}),
        ("load", {"PortBits": 128, "MaxBurst": 64}),
        ("store", {"MaxBurst": 64}),
        ("fetch", {"PortBits": 64}),
    ],
)
def test_holds_for_the_other_profiles(name, parameters):
    assert prover.proves(name, parameters)
