"""Sums of short integers times words, modulo a prime, in numpy."""

import numpy as np
from numpy.typing import NDArray

from ciphermill_core.bigint import limbs
from ciphermill_core.bigint.limbs import Bytes

# So many bytes of multipliers are summed together, and stay in the processor's cache.
_BYTES_AT_ONCE = 1 << 17


def of_sums(weights: NDArray[np.uint64], multipliers: Bytes, prime: int) -> list[int]:
    """Σ row[i]·weights[i] modulo `prime`, for each row of `multipliers`."""
    step = max(1, _BYTES_AT_ONCE // max(1, multipliers[:1].size))
    batches = (multipliers[start : start + step] for start in range(0, len(multipliers), step))
    return [residue for batch in batches for residue in _of_batch(weights, batch, prime)]


def _of_batch(weights: NDArray[np.uint64], multipliers: Bytes, prime: int) -> list[int]:
    rows, count, width = multipliers.shape
    # Each row's sum gets a slot of whole words, which it cannot overflow.
    digits, slot = -(-width // 4), (width + 23) // 8 * 8
    padded = np.zeros((rows, count, 4 * digits), np.uint8)
    padded[..., :width] = multipliers
    columns = padded.view("<u4").swapaxes(1, 2).astype(np.uint64, order="C")
    quarters = weights.view("<u2").reshape(-1, 4).T.astype(np.uint64, order="C")
    # Products of 16 and 32 bits: 2^16 of them fit a word, and no key has that many elements.
    sums = np.zeros((4, rows, slot // 4), "<u8")
    sums[..., :digits] = np.einsum("qi,rdi->qrd", quarters, columns)
    # The sums of a quarter's even digits lie end to end, and so do those of its odd digits.
    total = sum(
        int.from_bytes(sums[quarter, :, odd::2].tobytes(), "little") << 16 * quarter + 32 * odd
        for quarter in range(4)
        for odd in range(2)
    )
    slots = np.frombuffer(total.to_bytes(rows * slot, "little"), np.uint8).reshape(rows, slot)
    return [value % prime for value in limbs.from_rows(slots)]
