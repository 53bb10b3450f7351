"""Fetch one of 1,024 records from the service without telling it which.

    python examples/private_lookup.py 700 41

The table is a 32 × 32 grid of plaintexts. A query is two encrypted vectors of 32 bits with a
single 1 each: the first picks a column out of every row, and the second picks the row.
"""

import argparse
from functools import reduce
from operator import add, mul

import ciphermill

SIDE = 32


def record(index: int) -> bytes:
    return f"record {index}: its square is {index**2}".encode()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("indices", type=int, nargs="+", choices=range(SIDE**2), metavar="INDEX")
    indices = parser.parse_args().indices

    keys, client = ciphermill.FvKeys.generate("seal-8192"), ciphermill.Client()
    fv = client.fv(keys)
    # One request uploads the table. A worker transforms it once, and keeps it for later queries.
    table = fv.store_plain(list(record(index)) for index in range(SIDE**2))
    rows = [table[start : start + SIDE] for start in range(0, SIDE**2, SIDE)]

    def one_hot(position: int) -> list[ciphermill.Encrypted]:
        return [fv.input(keys.encrypt([i == position] * keys.slots)) for i in range(SIDE)]

    try:
        for index in indices:
            pick_row, pick_column = map(one_hot, divmod(index, SIDE))
            column = [reduce(add, map(mul, pick_column, row)) for row in rows]
            answer = reduce(add, map(mul, pick_row, column))
            print(bytes(keys.decrypt(fv.evaluate(answer))).rstrip(b"\0").decode())
            if client.last_job and (metrics := client.last_job.metrics):
                print(f"  {metrics.compute_s:.3f} s of computing on {metrics.backend}")
    finally:
        fv.delete(table)


if __name__ == "__main__":
    main()
