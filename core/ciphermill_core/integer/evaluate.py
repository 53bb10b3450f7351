"""Boolean circuits on CNT ciphertexts: XOR is a sum and AND a product, modulo x_0."""

from collections.abc import Iterator, Sequence

from gmpy2 import mpz

from ciphermill_core.backends.integer_engine import IntegerEngine
from ciphermill_core.control import Control
from ciphermill_core.integer import checked, recrypt
from ciphermill_core.integer.keys import Ciphertext, CntKey
from ciphermill_core.integer.params import CntParams
from ciphermill_core.integer.schedule import Schedule

# Independent gates are batched until their working memory reaches this.
_BATCH_BYTES = 256 << 20
# The ciphertexts' worth of memory that a product and its reduction hold.
_PRODUCT_CIPHERTEXTS = 16


def working_bytes(params: CntParams, plan: Schedule) -> int:
    """About the most memory that `evaluate` holds, with its inputs."""
    size = params.gamma // 8
    batch = max(
        len(stage.recrypts) * recrypt.WORKING_CIPHERTEXTS
        + len(stage.products) * _PRODUCT_CIPHERTEXTS
        for stage in plan.stages
    )
    batch_bytes = min(batch * size, max(_BATCH_BYTES, recrypt.WORKING_CIPHERTEXTS * size))
    return batch_bytes + (plan.most_alive() + plan.count("input")) * size


def evaluate(
    engine: IntegerEngine,
    key: CntKey,
    plan: Schedule,
    inputs: Sequence[Ciphertext],
    control: Control,
) -> list[Ciphertext]:
    """The outputs of a circuit that was scheduled for these inputs. Calls `control.begin`."""
    for ciphertext in inputs:
        ciphertext.require_key(key)
    params = key.params
    recrypt_batches = [
        list(_batches(params, stage.recrypts, recrypt.WORKING_CIPHERTEXTS)) for stage in plan.stages
    ]
    control.begin(
        sum(recrypt.units(params, len(batch)) for stage in recrypt_batches for batch in stage)
        + 3 * plan.count("multiply")
    )
    wires = _Wires(plan)
    for stage, batches in zip(plan.stages, recrypt_batches, strict=True):
        for batch in batches:
            noisy = [wires.operands(index)[0] for index in batch]
            wires.set(batch, recrypt.recrypt(engine, key, noisy, control))
        for batch in _batches(params, stage.products, _PRODUCT_CIPHERTEXTS):
            sums = [checked.ProductSum([(a, b)], mpz(0)) for a, b in map(wires.operands, batch)]
            wires.set(batch, checked.reduced_sums(engine, key, sums, control))
        for index in stage.others:
            control.check()
            kind, operands, *_ = plan.steps[index]
            if kind == "add":
                a, b = wires.operands(index)
                value = total - key.x0 if (total := a + b) >= key.x0 else total
            else:
                value = inputs[operands[0]].value if kind == "input" else mpz(operands[0])
            wires.set([index], [value])
    return [
        Ciphertext(params, key.fingerprint, wires.values[index], plan.steps[index].noise_bits)
        for index in plan.outputs
    ]


def _batches(params: CntParams, steps: list[int], ciphertexts_each: int) -> Iterator[list[int]]:
    size = max(1, _BATCH_BYTES // (ciphertexts_each * params.gamma // 8))
    for start in range(0, len(steps), size):
        yield steps[start : start + size]


class _Wires:
    """The values so far, each dropped at its last use."""

    def __init__(self, plan: Schedule) -> None:
        self.values: dict[int, mpz] = {}
        self._steps = plan.steps
        self._uses = plan.uses()

    def set(self, indices: Sequence[int], values: Sequence[mpz]) -> None:
        self.values.update(zip(indices, values, strict=True))

    def operands(self, index: int) -> list[mpz]:
        operands = self._steps[index].reads
        values = [self.values[operand] for operand in operands]
        for operand in operands:
            self._uses[operand] -= 1
            if not self._uses[operand]:
                del self.values[operand]
        return values
