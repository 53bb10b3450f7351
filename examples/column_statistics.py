"""The mean and variance of a CSV column, computed by a service that never sees the values.

python examples/column_statistics.py examples/salaries.csv salary
"""

import argparse
import csv
import math
import re
import sys
from fractions import Fraction
from pathlib import Path

import ciphermill

# A 59-bit prime that gives slots at n = 16384. Sums are exact while they stay below half of it.
T = 576460752302473217


def read_column(path: Path, column: str, delimiter: str) -> list[Fraction]:
    """The column's numbers. Rows above its header, and empty cells, are passed over."""
    values: list[Fraction] = []
    index = None
    with path.open(newline="", encoding="utf-8-sig") as file:
        rows = csv.reader(file, delimiter=delimiter)
        for row in rows:
            cells = [cell.strip() for cell in row]
            if index is None:
                names = [cell.casefold() for cell in cells]
                if names.count(column.casefold()) > 1:
                    raise ValueError(f"line {rows.line_num}: two columns are called {column!r}")
                index = names.index(column.casefold()) if column.casefold() in names else None
                width = len(cells)
            elif any(cells[width:]):
                raise ValueError(f"line {rows.line_num} has more cells than the header")
            elif cell := "".join(cells[index : index + 1]):
                if not re.fullmatch(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)", cell):
                    raise ValueError(f"line {rows.line_num}: write {cell!r} as digits, like 1234.5")
                values.append(Fraction(cell))
    if not values:
        raise ValueError(f"no numbers under {column!r}; are the cells apart by {delimiter!r}?")
    return values


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("file", type=Path)
    parser.add_argument("column")
    parser.add_argument("--delimiter", default=",")
    options = parser.parse_args()
    try:
        values = read_column(options.file, options.column, options.delimiter)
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
