"""Train a small convolutional network, and let it read digits that it sees only encrypted.

    pip install ".[bench]"
    python examples/digit_network.py
    python examples/digit_network.py --images 20 --service    # on `ciphermill serve`

digits.py has the images, with their credit, and the training.
"""

import argparse

import digits
import numpy as np

import ciphermill


def encrypted_scores(where, images: np.ndarray, model: list[np.ndarray]) -> np.ndarray:
    # Each of the five layers takes a prime of 28 bits.
    keys = ciphermill.CkksKeys.generate("ckks-8192", prime_bits=[38, *[28] * 5, 40])
    ckks, scores = where.ckks(keys), []
    # The weights are encoded once, and kept for every image.
    kernels, bias1, hidden, bias2, output, bias3 = stored = ckks.store_plain(model)
    try:
        for image in images:
            x = ckks.input(keys.encrypt(image.ravel())).reshape(28, 28)
            x = (x.conv2d(kernels, 3) + bias1).reshape(-1)
            x = (x**2 @ hidden + bias2) ** 2 @ output + bias3
            if not scores:
                keys.add_rotations(x.rotations())
            scores.append(keys.decrypt(ckks.evaluate(x)))
    finally:
        ckks.delete(stored)
    return np.array(scores)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--images", type=int, default=100, help="how many to encrypt, up to 1,000")
    parser.add_argument("--service", action="store_true", help="compute on a running service")
    options = parser.parse_args()
    if not 1 <= options.images <= 1000:
        parser.error("--images is from 1 to 1000")
    where = ciphermill.Client() if options.service else ciphermill.Local()

    images, labels = digits.load()
    model = digits.train(images[: digits.KNOWN], labels[: digits.KNOWN])
    unseen = slice(digits.KNOWN, digits.KNOWN + options.images)

    plain = digits.layers(images[unseen], model)[-1]
    encrypted = encrypted_scores(where, images[unseen], model)
    for name, scores in (("plain", plain), ("encrypted", encrypted)):
        print(f"{name}: {(scores.argmax(axis=1) == labels[unseen]).sum()} of {len(scores)} right")
    print(f"The largest difference in a score is {np.abs(encrypted - plain).max():.1g}.")


if __name__ == "__main__":
    main()
