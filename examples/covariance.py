"""The means, variances and covariances of ten encrypted columns, in a reply of one ciphertext.

    pip install ".[bench]"
    python examples/covariance.py
    python examples/covariance.py --service    # on `ciphermill serve`

The table is scikit-learn's copy of the 442 diabetes patients in Efron, Hastie, Johnstone and
Tibshirani, "Least Angle Regression" (Annals of Statistics, 2004).
"""

import argparse
from itertools import combinations_with_replacement

import numpy as np

import ciphermill

# FV computes on integers, so values are counted in hundredths. Sums are exact while they stay
# below T, a prime of 38 bits that gives slots.
SCALE, T = 100, 274877562881


def statistics(where, table: np.ndarray) -> tuple[np.ndarray, np.ndarray, int]:
    """The columns' means, their covariance matrix, and the reply's size in bytes."""
    count, width = table.shape
    scaled = np.rint(table * SCALE)
    if not (scaled.min() >= 0 and (scaled**2).sum(axis=0).max() < T):
        raise ValueError("a value is negative, or a column's sum of squares passes T")

    keys = ciphermill.FvKeys.generate("seal-8192", t=T)
    fv = where.fv(keys)
    columns = [fv.input(keys.encrypt(column)) for column in scaled.astype(int).T]
    sums = [x.sum() for x in columns]
    sums += [x @ y for x, y in combinations_with_replacement(columns, 2)]
    keys.add_rotations(np.concatenate(sums).rotations())
    reply = fv.evaluate_packed(sums, shrink=True)

    totals = np.array(keys.decrypt(reply))
    means, products = totals[:width] / (count * SCALE), np.empty((width, width))
    upper = np.triu_indices(width)
    products[upper] = products.T[upper] = totals[width:] / (count * SCALE**2)
    return means, products - np.outer(means, means), len(bytes(reply))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--service", action="store_true", help="compute on a running service")
    where = ciphermill.Client() if parser.parse_args().service else ciphermill.Local()

    from sklearn.datasets import load_diabetes

    diabetes = load_diabetes(scaled=False)
    table, names = diabetes.data.round(2), diabetes.feature_names
    means, covariances, size = statistics(where, table)

    print(f"{'':4}{'mean':>8}  covariances, with the variance last")
    for i, name in enumerate(names):
        print(f"{name:4}{means[i]:8.2f}", *(f"{c:8.2f}" for c in covariances[i, : i + 1]))
    error = np.abs(covariances - np.cov(table.T, bias=True)).max()
    print(f"The reply took {size:,} bytes. The largest difference from NumPy's is {error:.1g}.")


if __name__ == "__main__":
    main()
