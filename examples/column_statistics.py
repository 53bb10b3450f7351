"""The mean and variance of a CSV column, computed by a service that never sees the values.

python examples/column_statistics.py examples/salaries.csv salary
"""

import argparse
import csv
import math
import re
import sys
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path

import ciphermill

# A 59-bit prime that gives slots at n = 16384. Sums are exact while they stay below half of it.
T = 576460752302473217
NUMBER = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]{1,2})?")
TOTAL = re.compile(r"(grand |sub-?)?totals?:?|sum:?", re.IGNORECASE)


def read_column(path: Path, column: str) -> list[Fraction]:
    """The column's numbers. Rows above its header, and empty cells, are passed over."""
    lines = path.read_text("utf-8-sig").splitlines(keepends=True)
    for delimiter in ",;\t":
        rows = [[cell.strip() for cell in row] for row in csv.reader(lines, delimiter=delimiter)]
        for number, row in enumerate(rows, 1):
            found = [i for i, cell in enumerate(row) if cell.casefold() == column.casefold()]
            if len(found) > 1:
                raise ValueError(f"row {number}: two columns are called {column!r}")
            if found and (values := list(numbers(rows, number, found[0]))):
                return values
    raise ValueError(f"no numbers stand under a header {column!r}")


def numbers(rows: list[list[str]], header: int, index: int) -> Iterator[Fraction]:
    for number, row in enumerate(rows[header:], header + 1):
        if any(row[len(rows[header - 1]) :]):
            raise ValueError(f"row {number} has more cells than the header")
        if any(TOTAL.fullmatch(cell) for cell in row):
            raise ValueError(f"row {number} looks like a total, not a record; remove it")
        if cell := "".join(row[index : index + 1]):
            if not NUMBER.fullmatch(cell):
                raise ValueError(f"row {number}: write {cell!r} as digits, like 1234.5")
            yield Fraction(cell)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("file", type=Path)
    parser.add_argument("column")
    options = parser.parse_args()
    try:
        values = read_column(options.file, options.column)
    except UnicodeDecodeError:
        sys.exit(f"{options.file}: save the file as UTF-8")
    except (OSError, ValueError, csv.Error) as error:
        sys.exit(f"{options.file}: {error}")

    # FV computes on integers, so decimals are scaled up first and down again at the end.
    scale = math.lcm(*(value.denominator for value in values))
    scaled = [int(value * scale) for value in values]
    if len(scaled) * max(map(abs, scaled)) ** 2 >= T // 2:
        sys.exit(f"{options.file}: the sum of squares may pass 2^58; round the values")

    keys = ciphermill.FvKeys.generate("seal-16384", t=T)
    fv = ciphermill.Client().fv(keys)
    x = fv.input(keys.encrypt(scaled))
    sums = [x.sum(), x @ x]
    keys.add_rotations(sums[0].rotations())
    [total], [squares] = (keys.decrypt(c, signed=True) for c in fv.evaluate_many(sums))

    mean = Fraction(total, scale * len(values))
    variance = Fraction(squares, scale**2 * len(values)) - mean**2
    print(f"count {len(values)}\nmean {float(mean):.10g}\nvariance {float(variance):.10g}")


if __name__ == "__main__":
    main()
