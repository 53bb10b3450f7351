"""CKKS's steps as nodes, each with SEAL's meaning. Nothing is rescaled unless a step says so."""

import math
import sys
from collections.abc import Sequence

from ciphermill_core.ckks.encoding import LARGEST, check_fits, power_of_two
from ciphermill_core.errors import BadInputError
from ciphermill_core.rlwe.circuit.builder import Sum
from ciphermill_core.rlwe.circuit.lowering import Lowering, scalar
from ciphermill_core.rlwe.circuit.nodes import Given, Node, Plain, Scaled
from ciphermill_core.rlwe.circuit.steps import Constant, Step, invalid
from ciphermill_core.rlwe.linear.diagonals import Diagonal
from ciphermill_core.rlwe.linear.steps import MAPS


class CkksLowering(Lowering):
    _NO_LOWER_LEVEL = "out-of-levels"

    def _lower(self, step: Step, ciphertexts: Sequence[str], plains: Sequence[Given]) -> Sum:
        encodes = step.op in MAPS or not all(map(self._is_encoded, plains))
        if step.scale is not None and not encodes:
            raise invalid("`scale` is for a constant, and it has none")
        result = super()._lower(step, ciphertexts, plains)
        self._check_scale(result.scale, result.level)
        return result

    def _unary(self, step: Step, name: str) -> Sum:
        if step.op != "rescale_to_next":
            return super()._unary(step, name)
        total = self._sum(name)
        if total.level == 1:
            raise BadInputError("out-of-levels", "at level 1 there is no prime left to rescale by")
        return Sum.of(self.builder.rescale(total, total.scale / self._last_prime(total.level)))

    def _sum_level(self, args: Sequence[Given], ciphertexts: Sequence[str]) -> int:
        """A plaintext has a level too."""
        plains = [arg for arg in args if isinstance(arg, str) and not self.is_ciphertext(arg)]
        return self._plain_level(plains, super()._sum_level(args, ciphertexts))

    def _with_one_scale(self, a: Sum, b: Sum) -> tuple[Sum, Sum]:
        """SEAL adds those that differ only in the last bit of a double."""
        if abs(a.scale - b.scale) >= sys.float_info.epsilon * max(a.scale, b.scale):
            raise BadInputError(
                "scale-mismatch",
                f"its terms have the scales {a.scale!r} and {b.scale!r}. Multiply one by the "
                "constant 1 at the `scale` that makes them equal, or set `manage_levels`",
            )
        return a, b

    def _addend(self, plain: Given, level: int, scale: float) -> Sum:
        if isinstance(plain, Constant) or not self._is_encoded(plain):
            return self._scaled_addend(plain, scale, level, scale)
        scale = self.inputs[plain].scale
        return Sum.of(self.builder.emit(Node("plain", level, 1, plains=(plain,), scale=scale)))

    def _times_plain(self, node: Node, plain: Given, scale: float | None) -> Sum:
        if isinstance(plain, str) and self._is_encoded(plain):
            scale = node.scale * self.inputs[plain].scale
            return Sum(node.level, dots=[(node, plain)], scale=scale)
        scale = scale or node.scale
        self._check_scale(node.scale * scale, node.level)
        return self._scaled_product(node, (plain,), scale, node.scale * scale)

    def _is_encoded(self, plain: Given) -> bool:
        """Whether it has a scale already, as SEAL's plaintexts do and arrays do not."""
        return isinstance(plain, str) and self.inputs[plain].shape is None

    def _map_scale(self, operand: Node, scale: float | None) -> float:
        product = operand.scale * (scale or operand.scale)
        self._check_scale(product, operand.level)
        return product

    def _map_factor(self, node: Node, diagonal: Diagonal, scale: complex) -> Plain:
        return Scaled((diagonal,), scale / node.scale)

    def _scaled_addend(self, plain: Given, times: complex, level: int, scale: float) -> Sum:
        """A plaintext times a number, as a term of a sum with this level and scale."""
        scaled = self._scaled((plain,), times, level)
        if not (scaled.sources or scaled.times.imag):
            return Sum(level, scale=scale, constant=scaled.times.real)
        return Sum.of(self.builder.emit(Node("plain", level, 1, plains=(scaled,), scale=scale)))

    def _scaled_product(
        self, node: Node, plains: Sequence[Given], times: complex, scale: float
    ) -> Sum:
        """A node times some plaintexts and a number. The product has this scale."""
        scaled = self._scaled(plains, times, node.level)
        if not (scaled.sources or scaled.times.imag):
            return Sum.of(self.builder.times(node, scaled.times.real, scale))
        return Sum(node.level, dots=[(node, scaled)], scale=scale)

    def _scaled(self, plains: Sequence[Given], times: complex, level: int) -> Scaled:
        """The values of plaintexts times a number. Refuses those that are seen not to fit."""
        sources, largest = [], 1.0
        for plain in plains:
            if (number := scalar(plain)) is not None:
                times *= number
                continue
            sources.append(plain)
            if isinstance(plain, str):
                times /= self.inputs[plain].scale
            else:
                largest *= max(map(size, plain.values), default=0)
        # The sizes of stored plaintexts are seen only when they are read.
        is_inline = all(isinstance(source, Constant) for source in sources)
        if is_inline or not size(times) < LARGEST:
            check_fits(size(times) * largest, level, self.params)
        return Scaled(tuple(sources), times)

    def _last_prime(self, level: int) -> int:
        return self.params.primes[level - 1]

    def _check_scale(self, scale: float, level: int) -> None:
        """SEAL's bound, under which a scale fits though it may leave no room for values."""
        bits = self.params.modulus(level).bit_length()
        if scale < 1 / LARGEST:
            raise invalid("its scale would be too small for floating point")
        if not scale < LARGEST or int(math.log2(scale)) >= bits:
            raise self._too_large(scale, level)

    def _too_large(self, scale: float, level: int) -> BadInputError:
        return BadInputError(
            "scale-too-large",
            f"its scale would be {power_of_two(scale)}, which does not fit the "
            f"{self.params.modulus(level).bit_length()} bits of level {level}",
        )


def size(number: complex) -> float:
    """Its magnitude. `abs` raises an error where this gives infinity."""
    return math.hypot(number.real, number.imag)
