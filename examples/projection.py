"""An encrypted vector times a plain matrix: a digit's 256 pixels onto 64 principal components.

    pip install ".[bench]"
    python examples/projection.py
    python examples/projection.py --images 20 --service    # on `ciphermill serve`

The owner of the keys then names each digit after its nearest neighbour among known ones.
digits.py has the images, with their credit.
"""

import argparse

import digits
import numpy as np

import ciphermill

COMPONENTS = 64


def project(where, vectors: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """`vectors @ matrix`, with each vector encrypted."""
    keys = ciphermill.CkksKeys.generate("ckks-8192")
    ckks = where.ckks(keys)
    # The matrix is encoded once, and kept for every product.
    [stored] = ckks.store_plain([matrix])
    try:
        products = [ckks.input(keys.encrypt(vector)) @ stored for vector in vectors]
        keys.add_rotations(products[0].rotations())
        return np.array([keys.decrypt(ckks.evaluate(product)) for product in products])
    finally:
        ckks.delete([stored])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--images", type=int, default=100, help="how many to encrypt, up to 1,000")
    parser.add_argument("--service", action="store_true", help="compute on a running service")
    options = parser.parse_args()
    if not 1 <= options.images <= 1000:
        parser.error("--images is from 1 to 1000")
    where = ciphermill.Client() if options.service else ciphermill.Local()

    images, labels = digits.load()
    # Padded to 32 × 32, and halved to 16 × 16.
    images = np.pad(images, [(0, 0), (2, 2), (2, 2)]).reshape(-1, 16, 2, 16, 2)
    images = images.mean(axis=(2, 4)).reshape(-1, 256)
    known, unseen = images[: digits.KNOWN], slice(digits.KNOWN, digits.KNOWN + options.images)
    matrix = np.linalg.eigh(np.cov(known.T)).eigenvectors[:, -COMPONENTS:]
    neighbours = known @ matrix

    plain, encrypted = images[unseen] @ matrix, project(where, images[unseen], matrix)
    for name, points in (("plain", plain), ("encrypted", encrypted)):
        nearest = [np.linalg.norm(neighbours - point, axis=1).argmin() for point in points]
        print(f"{name}: {(labels[nearest] == labels[unseen]).sum()} of {len(points)} right")
    print(f"The largest difference in a component is {np.abs(encrypted - plain).max():.1g}.")


if __name__ == "__main__":
    main()
