"""An impossible profile does not build. `make lint-hdl` shows that the real ones are clean."""

from dataclasses import replace

import pytest

from ciphermill_overlay.isa import Multiplier
from hdl import lint
from tests.hdl.small import NARROW


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"rows": 512}, "1024 to 16384 rows"),
        ({"dropped_bits": 4}, "at least 37 bits of a 64-bit word"),
        ({"max_burst": 24}, "MaxBurst must be a power of two"),
        ({"multiplier": Multiplier.SOLINAS_64}, "the one that the multiplier needs"),
    ],
)
def test_an_impossible_profile_names_its_fault(change, message):
    assert message in lint.warnings(replace(NARROW, **change))
