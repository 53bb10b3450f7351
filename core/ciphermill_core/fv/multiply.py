"""Products of ciphertexts as users bring them: at any levels, in two parts or three."""

from collections.abc import Sequence

from ciphermill_core.backends.fv_engine import AnyFvEngine, Handle, Words
from ciphermill_core.control import Control
from ciphermill_core.errors import BadInputError


def multiply_pairs(
    engine: AnyFvEngine,
    pairs: Sequence[tuple[Words, Words]],
    key: Handle | None,
    control: Control,
) -> list[Words]:
    """Each pair's product at the lower of its levels, relinearised if there is a key.

    Advances `control` by one a pair.
    """
    sums = []
    for a, b in pairs:
        level = min(a.shape[1], b.shape[1])
        left = _operand(engine, a, level, key)
        sums.append([(left, left if a is b else _operand(engine, b, level, key))])
    return engine.multiply(sums, key, control)


def _operand(engine: AnyFvEngine, ciphertext: Words, level: int, key: Handle | None) -> Words:
    if len(ciphertext) > 2:
        if key is None:
            raise BadInputError(
                "missing-key", "a three-part ciphertext needs relinearisation keys to be multiplied"
            )
        [ciphertext] = engine.relinearize([ciphertext], key, Control())
    return engine.switch_down(ciphertext, level)
