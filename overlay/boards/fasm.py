"""Turn FASM, the router's list of features, into configuration frames, and frames back again.

Project X-Ray's database says where each tile lies in the frames (`tilegrid.json`), which bits a
feature sets and clears in its tile (`segbits_*.db`), and which need no bits (`ppips_*.db`).
"""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple, TypeAlias

from ciphermill_core.errors import UnavailableError

FRAME_WORDS = 101

# Each frame that has a bit set, by its address. Word w is bits 32w to 32w + 31 of the integer.
Frames: TypeAlias = dict[int, int]

_LINE = re.compile(r"(\w+)\.([\w.]+)(?:\[(?:(\d+):)?(\d+)\])?(?: *= *(\d+)'b([01]+))?")
_SEGBITS_SUFFIXES = {"CLB_IO_CLK": ".db", "BLOCK_RAM": ".block_ram.db"}


class FasmError(UnavailableError):
    """Features that the chip lacks, that contradict each other, or that a bitstream got wrong."""


class Feature(NamedTuple):
    """One switch. A vector, such as a LUT's contents, has one for each `bit`."""

    tile: str
    name: str
    bit: int = 0

    def __str__(self) -> str:
        return f"{self.tile}.{self.name}[{self.bit}]"


class _Region(NamedTuple):
    """A tile's part of the frames on one bus. Its bits are numbered frame by frame."""

    bus: str
    first_frame: int
    frames: int
    first_bit: int
    width: int


class _Bits(NamedTuple):
    """Masks over a region."""

    ones: int
    zeros: int


def parse(lines: Iterable[str]) -> Iterator[tuple[Feature, bool]]:
    """Each feature that is named, and whether it is on. Takes the forms that nextpnr writes."""
    for number, line in enumerate(lines, 1):
        if not (text := line.partition("#")[0].strip()):
            continue
        if not (found := _LINE.fullmatch(text)):
            raise FasmError(f"line {number} is not FASM that we read: {text[:200]}")
        tile, name, high, low, size, digits = found.groups()
        first, digits = int(low or 0), digits or "1"
        if not int(high or first) - first + 1 == int(size or 1) == len(digits):
            raise FasmError(f"line {number} has a value of the wrong width: {text[:200]}")
        for index, digit in enumerate(reversed(digits), first):
            yield Feature(tile, name, index), digit == "1"


class Chip:
    def __init__(self, database: Path, die: str) -> None:
        self._database = database
        grid = json.loads((database / die / "tilegrid.json").read_text("utf-8"))
        self._types = {name: tile["type"] for name, tile in grid.items()}
        self._regions = {
            name: [
                _Region(
                    bus, int(at["baseaddr"], 16), at["frames"], 32 * at["offset"], 32 * at["words"]
                )
                for bus, at in tile["bits"].items()
                # The single I/O pins at the ends of a column borrow another type's bits.
                if "alias" not in at
            ]
            for name, tile in grid.items()
        }
        self._segbits: dict[tuple[str, str], dict[tuple[str, int], _Bits]] = {}
        self._ppips: dict[str, set[str]] = {}

    def assemble(self, features: Iterable[tuple[Feature, bool]]) -> tuple[Frames, set[Feature]]:
        """The frames, and those features that set a bit in them."""
        wanted: dict[_Region, _Bits] = defaultdict(lambda: _Bits(0, 0))
        visible = set()
        for feature, is_on in features:
            if (found := self._locate(feature)) and is_on:
                region, bits = found
                before = wanted[region]
                if bits.ones & before.zeros or bits.zeros & before.ones:
                    raise FasmError(f"{feature} contradicts an earlier feature of its tile")
                wanted[region] = _Bits(before.ones | bits.ones, before.zeros | bits.zeros)
                if bits.ones:
                    visible.add(feature)
        frames: Frames = {}
        for region, bits in wanted.items():
            for frame in range(region.frames):
                if part := bits.ones >> frame * region.width & (1 << region.width) - 1:
                    address = region.first_frame + frame
                    frames[address] = frames.get(address, 0) | part << region.first_bit
        return frames, visible

    def disassemble(self, frames: Frames) -> set[Feature]:
        """Every feature that sets a bit, and whose bits are all as it wants them."""
        found = set()
        by_top_bit: dict[tuple[str, str], dict[int, list[tuple[tuple[str, int], int, int]]]] = {}
        for tile, regions in self._regions.items():
            for region in regions:
                held = 0
                for frame in range(region.frames):
                    part = frames.get(region.first_frame + frame, 0) >> region.first_bit
                    held |= (part & (1 << region.width) - 1) << frame * region.width
                kind = (self._types[tile], region.bus)
                if held and kind not in by_top_bit:
                    by_top_bit[kind] = defaultdict(list)
                    for key, (ones, zeros) in self._table(tile, region).items():
                        by_top_bit[kind][ones.bit_length()].append((key, ones, ones | zeros))
                rest = held
                while top := rest.bit_length():
                    rest ^= 1 << top - 1
                    for key, ones, mask in by_top_bit[kind][top]:
                        if held & mask == ones:
                            found.add(Feature(tile, *key))
        return found

    def check(self, frames: Frames, asked: set[Feature]) -> None:
        """Raise unless the frames hold these features, no other, and no other bit."""
        held = self.disassemble(frames)
        for wrong, verb in ((asked - held, "lacks"), (held - asked, "also holds")):
            if wrong:
                names = ", ".join(map(str, sorted(wrong)[:5]))
                raise FasmError(f"the bitstream {verb} {len(wrong)} features, such as {names}")
        explained, _ = self.assemble((feature, True) for feature in held)
        for address, frame in frames.items():
            if frame != explained.get(address, 0):
                raise FasmError(f"frame {address:#010x} has a bit that belongs to no feature")

    def _locate(self, feature: Feature) -> tuple[_Region, _Bits] | None:
        """None for a connection that is always there."""
        if feature.tile not in self._types:
            raise FasmError(f"the chip has no tile {feature.tile}")
        for region in self._regions[feature.tile]:
            if bits := self._table(feature.tile, region).get(feature[1:]):
                return region, bits
        kind = self._types[feature.tile]
        if kind not in self._ppips:
            self._ppips[kind] = {name for name, *_ in self._rows("ppips", kind, ".db")}
        if feature.bit or feature.name not in self._ppips[kind]:
            raise FasmError(f"the database has no feature {feature}")
        return None

    def _table(self, tile: str, region: _Region) -> dict[tuple[str, int], _Bits]:
        kind = self._types[tile]
        if (kind, region.bus) not in self._segbits:
            table = self._segbits[kind, region.bus] = {}
            for label, *places in self._rows("segbits", kind, _SEGBITS_SUFFIXES[region.bus]):
                masks = [0, 0]
                for place in places:
                    frame, bit = map(int, place.lstrip("!").split("_"))
                    masks[place[0] == "!"] |= 1 << frame * region.width + bit
                name, _, index = label.rstrip("]").partition("[")
                table[name, int(index or 0)] = _Bits(*masks)
        return self._segbits[kind, region.bus]

    def _rows(self, prefix: str, kind: str, suffix: str) -> list[list[str]]:
        path = self._database / f"{prefix}_{kind.lower()}{suffix}"
        lines = path.read_text("utf-8").splitlines() if path.exists() else []
        return [line.partition(".")[2].split() for line in lines]


def format_frames(frames: Frames) -> str:
    """As xc7frames2bit reads them."""
    return "".join(
        f"{address:#010x} "
        + ",".join(f"{frame >> 32 * word & 0xFFFFFFFF:#010x}" for word in range(FRAME_WORDS))
        + "\n"
        for address, frame in sorted(frames.items())
    )


def parse_bits(lines: Iterable[str]) -> Frames:
    """From `bitread -y`, which prints bit_FRAME_WORD_BIT for each bit that is set."""
    frames: Frames = {}
    for line in filter(str.strip, lines):
        _, frame, word, bit = line.split("_")
        address = int(frame, 16)
        frames[address] = frames.get(address, 0) | 1 << 32 * int(word) + int(bit)
    return frames
