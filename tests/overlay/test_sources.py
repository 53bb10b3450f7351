"""The encoding and the register map have one source."""

from pathlib import Path

from ciphermill_overlay import generate

ROOT = Path(__file__).parents[2]


def test_the_hdl_and_the_manual_are_as_generated():
    assert (ROOT / generate.PACKAGE).read_text("utf-8") == generate.package()
    manual = (ROOT / generate.MANUAL).read_text("utf-8")
    assert "`ROUND_KEYS`" in manual
    assert manual == generate.manual(manual)
