"""The papers' own figures. Their machines are not this one, so no speedup is drawn from them."""

from pydantic import BaseModel

from ciphermill_bench.figures import Figure


class Published(BaseModel):
    """A paper's time for the case with this operation, size and variant."""

    operation: str
    size: str
    variant: str
    source: str
    figure: Figure


_MULTIPLIERS = (
    "Cao, Moore, O'Neill, O'Sullivan and Hanley, "
    "Optimised Multiplication Architectures for Accelerating Fully Homomorphic Encryption"
)
_FOUR_MODULI = (
    "Cao, Moore, O'Neill, Hanley and O'Sullivan, "
    "High-Speed Fully Homomorphic Encryption Over the Integers"
)
_WEIGHTED = (
    "Hashim and Benaissa, "
    "Integer Based Fully Homomorphic DSP Accelerator using Weighted-Number Theoretic Transform"
)
_HEPCLOUD = (
    "Sinha Roy, Järvinen, Vliegen, Vercauteren and Verbauwhede, "
    "HEPCloud: An FPGA-based Multicore Processor for FV Somewhat Homomorphic Function Evaluation"
)
_HEAT = (
    "Sinha Roy, Turan, Järvinen, Vercauteren and Verbauwhede, FPGA-Based High-Performance "
    "Parallel Architecture for Homomorphic Computing on Encrypted Data, HPCA 2019"
)
_BLOCKS = (
    "Title and authors unknown: a software and hardware co-design of a modular polynomial "
    "multiplier, which extends a paper at IEEE DDECS 2017"
)

_INTEGERS = ("toy", "small", "medium", "large")
_POLYNOMIALS = ("4096x32", "8192x64", "16384x128")
_SYNTHESISED = "cycles at a synthesis clock, memory traffic left out"


def _design(
    name: str, source: str, note: str, work: tuple[str, str], times: dict[str, float]
) -> list[Published]:
    operation, variant = work
    return [
        Published(
            operation=operation,
            size=size,
            variant=variant,
            source=source,
            figure=Figure(
                contender=name,
                threads=None,
                basis="published",
                median=seconds,
                low=seconds,
                high=seconds,
                samples=1,
                checked=False,
                note=note,
            ),
        )
        for size, seconds in times.items()
    ]


def _at(sizes: tuple[str, ...], *seconds: float) -> dict[str, float]:
    return dict(zip(sizes, seconds, strict=True))


_CNT, _CMNT, _FV = ("cnt.encrypt", ""), ("cmnt.encrypt", ""), ("fv.multiply", "")

PUBLISHED = [
    *_design(
        "software of 2012", _MULTIPLIERS, "Core 2 Duo", _CNT, _at(_INTEGERS, 0.05, 1, 21, 435)
    ),
    *_design(
        "integer FFT",
        _MULTIPLIERS,
        f"Virtex-7, 544 DSP, 161 MHz; {_SYNTHESISED}",
        _CNT,
        _at(_INTEGERS, 0.00336, 0.0557, 0.999, 16.595),
    ),
    *_design(
        "weighted NTT",
        _WEIGHTED,
        f"Kintex-7, 1,536 DSP, 249 MHz; {_SYNTHESISED}",
        _CNT,
        _at(_INTEGERS, 0.0034, 0.067, 1.25, 20.53),
    ),
    *_design(
        "low Hamming weight",
        _MULTIPLIERS,
        f"Virtex-7, no DSP; {_SYNTHESISED}",
        ("cnt.encrypt", "low weight"),
        _at(_INTEGERS, 0.0006, 0.011, 0.198, 3.317),
    ),
    *_design(
        "software of 2011", _FOUR_MODULI, "Core 2 Duo", _CMNT, _at(_INTEGERS, 0.05, 0.79, 10, 177)
    ),
    *_design(
        "integer FFT",
        _FOUR_MODULI,
        f"18,496 DSP, more than any device has; {_SYNTHESISED}",
        _CMNT,
        _at(_INTEGERS, 0.000815, 0.013, 0.221, 3.958),
    ),
    *_design(
        "HEPCloud", _HEPCLOUD, "Virtex-6, 250 DSP, with memory traffic", _FV, {"hepcloud": 26.67}
    ),
    *_design("HEAT", _HEAT, "208 DSP, 870,000 cycles at 200 MHz", _FV, {"heat": 0.00435}),
    *_design(
        "block multiplier",
        _BLOCKS,
        "Zynq-7000, whole system",
        ("poly.multiply", "x^n + 1"),
        _at(_POLYNOMIALS, 0.0021, 0.0058, 0.0117),
    ),
    *_design(
        "block multiplier",
        _BLOCKS,
        "Zynq-7000, whole system",
        ("poly.multiply", "dense f"),
        _at(_POLYNOMIALS, 0.0041, 0.0127, 0.0218),
    ),
]
