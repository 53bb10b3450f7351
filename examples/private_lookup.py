"""Fetch one of 65,536 records of 288 bytes, without showing which.

    python examples/private_lookup.py 700 41
    python examples/private_lookup.py 700 --service    # on `ciphermill serve`

The records fill the coefficients of a grid of plaintexts. A query is one ciphertext, with a 1 for
a column and a 1 for a row. It is expanded into a ciphertext for each column and row, as in SealPIR
(Angel, Chen, Laine and Setty, 2018), and sums of products then pick the plaintext where they cross.
"""

import argparse
import math
from collections.abc import Iterator, Sequence
from functools import reduce
from operator import add, mul

import numpy as np

import ciphermill

RECORDS, RECORD_BYTES = 65536, 288
# A plaintext has 8,192 coefficients, and each holds four bytes.
T, IN_A_PLAINTEXT = 2**32 + 1, 8192 * 4 // RECORD_BYTES


def record(index: int) -> bytes:
    return f"record {index}: its square is {index**2}".encode().ljust(RECORD_BYTES, b"\0")


def look_up(where, records: Sequence[bytes], indices: Sequence[int]) -> Iterator[bytes]:
    keys = ciphermill.FvKeys.generate("seal-8192", t=T)
    fv = where.fv(keys)
    starts = range(0, len(records), IN_A_PLAINTEXT)
    words = [np.frombuffer(b"".join(records[i : i + IN_A_PLAINTEXT]), "<u4") for i in starts]
    # The table is transformed once, and kept for later queries.
    table = fv.store_plain(words, coefficients=True)
    # A row costs a product of ciphertexts, so the grid is wider than it is tall.
    width = min(math.ceil(2 * math.sqrt(len(table))), len(table))
    rows = [table[start : start + width] for start in range(0, len(table), width)]

    try:
        for index in indices:
            plaintext, place = divmod(index, IN_A_PLAINTEXT)
            row, column = divmod(plaintext, width)
            bits = [i in (column, width + row) for i in range(width + len(rows))]
            query = keys.encrypt(bits, coefficients=True)

            picks = fv.input(query).expand(len(bits))
            in_the_column = [reduce(add, map(mul, picks[:width], each)) for each in rows]
            picked = reduce(add, map(mul, picks[width:], in_the_column))
            keys.add_galois_elements(picked.galois_elements())

            found = np.array(keys.decrypt(fv.evaluate(picked, shrink=True)), "<u4").tobytes()
            yield found[place * RECORD_BYTES : (place + 1) * RECORD_BYTES]
    finally:
        fv.delete(table)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("indices", type=int, nargs="+", metavar="INDEX")
    parser.add_argument("--service", action="store_true", help="compute on a running service")
    options = parser.parse_args()
    if not all(0 <= index < RECORDS for index in options.indices):
        parser.error(f"an index is from 0 to {RECORDS - 1}")

    where = ciphermill.Client() if options.service else ciphermill.Local()
    for found in look_up(where, list(map(record, range(RECORDS))), options.indices):
        print(found.rstrip(b"\0").decode())
        if where.last_job and (metrics := where.last_job.metrics):
            print(f"  {metrics.compute_s:.3f} s of computing on {metrics.backend}")


if __name__ == "__main__":
    main()
