"""A circuit as users write it, and the order in which its steps can run."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypeAlias

from ciphermill_core.buffers import Words
from ciphermill_core.control import Control
from ciphermill_core.errors import BadInputError
from ciphermill_core.rlwe.linear.steps import MapOptions

MAX_STEPS = 500_000

_SharedStepName: TypeAlias = Literal[
    "add",
    "sub",
    "negate",
    "multiply",
    "square",
    "relinearize",
    "add_plain",
    "sub_plain",
    "multiply_plain",
    "apply_galois",
    "mod_switch_to_next",
    "mod_switch_to",
    "sum_slots",
    "dot_plain",
    "matmul",
    "conv2d",
    "scatter",
]
StepName: TypeAlias = Literal[_SharedStepName, "rotate_rows", "rotate_columns", "expand"]
CkksStepName: TypeAlias = Literal[
    _SharedStepName, "rotate_vector", "complex_conjugate", "rescale_to_next"
]


class Constant(NamedTuple):
    """An inline plaintext: values for the first slots, or coefficients from the lowest degree.

    One coefficient is the same value in every slot. Values are integers, except under CKKS.
    """

    values: tuple[Any, ...]
    in_slots: bool = False


@dataclass(slots=True)
class Step:
    """`label` says where the step came from, if not from its place in a list."""

    out: str
    op: StepName | CkksStepName
    args: Sequence[str | Constant]
    steps: int | None = None
    element: int | None = None
    level: int | None = None
    length: int | None = None
    label: str | None = None
    scale: float | None = None
    index: int | None = None
    map_options: MapOptions | None = None

    def __str__(self) -> str:
        return self.label or f"step {self.out!r} ({self.op})"


class Input(NamedTuple):
    """A ciphertext, or with no parts a plaintext, which has a level only in NTT form.

    `scale` is as a `Node`'s. `budget` is an estimate of the noise, for plans that go by it.
    A plaintext with a `shape` is an array, which is yet to be encoded.
    """

    level: int | None
    parts: int = 0
    scale: float = 1
    budget: float | None = None
    shape: tuple[int, ...] | None = None

    @classmethod
    def of(cls, words: Words) -> "Input":
        if words.ndim == 3:
            return cls(words.shape[1], len(words))
        return cls(len(words) if words.ndim == 2 else None)


def in_order(steps: Sequence[Step], inputs: Collection[str], control: Control) -> list[Step]:
    """The steps as written, except that each comes after those it reads."""
    by_name: dict[str, Step] = {}
    for step in control.checking(steps):
        if step.out in inputs or step.out in by_name:
            raise BadInputError(
                "duplicate-name", f"{step}: {step.out!r} already names another value"
            )
        by_name[step.out] = step

    ordered, done = [], set(inputs)
    for root in control.checking(steps):
        if root.out in done:
            continue
        if done.issuperset([arg for arg in root.args if isinstance(arg, str)]):
            done.add(root.out)
            ordered.append(root)
            continue
        # Each step on the path from the root, with the arguments that it has yet to visit.
        path, stack = {root.out: iter(root.args)}, [root.out]
        while stack:
            control.check()
            step = by_name[stack[-1]]
            name = next((a for a in path[step.out] if isinstance(a, str) and a not in done), None)
            if name is None:
                del path[stack.pop()]
                done.add(step.out)
                ordered.append(step)
            elif name not in by_name:
                raise BadInputError("unknown-name", f"{step}: no input or step is called {name!r}")
            elif name in path:
                cycle = [*stack[stack.index(name) :][:8], name]
                raise BadInputError("cycle", f"{step} depends on itself: {' → '.join(cycle)}")
            else:
                path[name] = iter(by_name[name].args)
                stack.append(name)
    return ordered


def required(value: int | None, option: str) -> int:
    if value is None:
        raise invalid(f"`{option}` is missing")
    return value


def invalid(fault: str) -> BadInputError:
    return BadInputError("invalid-step", fault)
