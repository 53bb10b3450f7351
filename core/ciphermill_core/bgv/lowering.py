"""BGV's steps as nodes. A node's scale is its correction factor, an integer modulo t."""

import math
from typing import Any

from ciphermill_core.bgv.noise import BgvNoise
from ciphermill_core.rlwe.circuit.builder import Sum
from ciphermill_core.rlwe.circuit.lowering import Lowering, scalar
from ciphermill_core.rlwe.circuit.nodes import Given, Node, Plain, Scaled
from ciphermill_core.rlwe.expansion import Monomial
from ciphermill_core.rlwe.linear.diagonals import Diagonal


class BgvLowering(Lowering):
    """Each step as SEAL does it."""

    _NO_LOWER_LEVEL = "out-of-levels"

    def _scale_at(self, value: Node | Sum, level: int) -> float:
        return self.params.scale_at(value.scale, value.level, level)

    def _product_scale(self, a: float, b: float) -> int:
        return int(a) * int(b) % self.params.t

    def _with_one_scale(self, a: Sum, b: Sum) -> tuple[Sum, Sum]:
        x, y = self.builder.force(a), self.builder.force(b)
        for_x, for_y = self._balance(x, y)
        scale = self._product_scale(x.scale, for_x)
        return (
            Sum.of(self.builder.times(x, for_x, scale)),
            Sum.of(self.builder.times(y, for_y, scale)),
        )

    def _addend(self, plain: Given, level: int, scale: float) -> Sum:
        if (number := scalar(plain)) is not None:
            return Sum(level, scale=scale, constant=self._centred(number * int(scale)))
        scaled = Scaled((plain,), scale)
        return Sum.of(self.builder.emit(Node("plain", level, 1, plains=(scaled,), scale=scale)))

    def _times_plain(self, node: Node, plain: Given, scale: float | None) -> Sum:
        if (number := scalar(plain)) is None:
            return super()._times_plain(node, plain, scale)
        return Sum.of(self.builder.times(node, self._centred(number), node.scale))

    def _map_factor(self, node: Node, diagonal: Diagonal, scale: complex) -> Plain:
        if node.scale == scale:
            return diagonal
        t = self.params.t
        return Scaled((diagonal,), int(scale.real) * pow(int(node.scale), -1, t) % t)

    def _balance(self, x: Node, y: Node) -> tuple[int, int]:
        """What to multiply each by for one correction factor. SEAL leaves them from 0 to t."""
        pairs = self._balancing_pairs(x, y)
        for_x, for_y = min(pairs, key=lambda pair: abs(pair[0]) + abs(pair[1]))
        return for_x % self.params.t, for_y % self.params.t

    def _balancing_pairs(self, x: Node, y: Node) -> list[tuple[int, int]]:
        """The remainders of Euclid's algorithm on the factors' ratio, each with its cofactor."""
        t, pairs = self.params.t, []
        before, pair = (t, 0), (int(y.scale) * pow(int(x.scale), -1, t) % t, 1)
        while pair[0]:
            if math.gcd(pair[0], t) == 1:
                pairs.append((self._centred(pair[0]), self._centred(pair[1])))
            times = before[0] // pair[0]
            before, pair = pair, (before[0] - times * pair[0], before[1] - times * pair[1])
        return pairs

    def _centred(self, number: int) -> int:
        t = self.params.t
        return (number + t // 2) % t - t // 2


class ManagedBgvLowering(BgvLowering):
    """Goes by the noise: it switches factors down where their product then has more budget."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._model = BgvNoise(self.params)
        self._noises: dict[Node, float] = {}

    def _product_level(self, a: Node, b: Node) -> int:
        def noise_at(node: Node, level: int) -> float:
            noise = self._noise(node)
            return noise if level == node.level else self._model.switched(noise, level)

        def product_at(level: int) -> float:
            return self._model.product(noise_at(a, level), noise_at(b, level), level)

        # A level is given up only for a gain, which ends once rounding is most of the noise.
        level = min(a.level, b.level)
        while level > self.params.lowest_level and product_at(level - 1) < product_at(level):
            level -= 1
        return level

    def _balance(self, x: Node, y: Node) -> tuple[int, int]:
        """The larger multiplier goes to the term with the less noise."""

        def noise(pair: tuple[int, int]) -> float:
            terms = zip((x, y), pair, strict=True)
            return self._model.total([self._noise(n) + math.log2(abs(k)) for n, k in terms])

        return min(self._balancing_pairs(x, y), key=noise)

    def _noise(self, node: Node) -> float:
        """What a run will estimate, but that every plaintext counts as dense."""
        stack = [node]
        while stack:
            if stack[-1] in self._noises:
                stack.pop()
            elif unknown := [arg for arg in stack[-1].args if arg not in self._noises]:
                stack += unknown
            else:
                self._noises[stack[-1]] = self._own_noise(stack[-1])
        return self._noises[node]

    def _own_noise(self, node: Node) -> float:
        model, level, noises = self._model, node.level, [self._noises[arg] for arg in node.args]
        match node.op:
            case "input":
                return model.of_input(self.inputs[node.name].budget, level, node.parts)
            case "plain" | "switch":
                noises.append(model.rounding(level, node.parts))
            case "dot" if isinstance(factor := node.plains[0], Monomial):
                return noises[0] - factor.halvings
            case "dot":
                return model.total(noises) + model.plain_growth(None)
            case "times":
                return noises[0] + math.log2(abs(node.constant) or 1)
            case "products":
                pairs = zip(noises[::2], noises[1::2], strict=True)
                noises = [model.product(a, b, level) for a, b in pairs]
        if node.op in ("products", "relinearize", "galois", "shared galois") and node.parts == 2:
            noises.append(model.key_switch(level))
        return model.total(noises)
