"""The papers' own figures for the workloads. docs/designs.md names each paper."""

from typing import NamedTuple


class Published(NamedTuple):
    name: str
    cycles: int | None
    milliseconds: float
    dsp: int | None
    lut: int | None


# A CNT encryption at toy is 158 products. Where a paper gives no cycles, no chart shows it.
PUBLISHED = {
    "cnt": (
        Published("Integer FFT, 2^64 − 2^32 + 1", 158 * 3451, 3.36, 544, 54_068),
        Published("Weighted NTT, 12289", 852_640, 3.4, 1536, 13_348),
        Published("CMNT, 2^64 − 2^32 + 1", None, 0.815, 18_496, 954_955),
        Published("CMNT, 2^32 − 2^20 + 1", None, 3, 6292, 171_450),
        Published("CMNT, 2^32 + 1", None, 3, 256, 237_031),
        Published("CMNT, 2^64 + 1", None, 0.854, 2048, 1_215_166),
    ),
    "cnt-low-weight": (
        Published("Low weight, 64 bits", 158 * 2386, 158 * 2386 / 321_970, 0, 20_330),
        Published("Low weight, 128 bits", 158 * 1207, 158 * 1207 / 252_270, 0, 41_883),
        Published("Low weight, 256 bits", 158 * 617, 158 * 617 / 175_680, 0, 82_711),
    ),
    "poly": (Published("Block multiplier", None, 2.1, None, None),),
    "fv": (Published("HEAT", 870_000, 870_000 / 200_000, 208, 58_000),),
}
