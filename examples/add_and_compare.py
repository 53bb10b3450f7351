"""Add and compare two 32-bit numbers, on a service that sees neither of them.

python examples/add_and_compare.py 3141592653 2718281828
"""

import argparse

import ciphermill

WIDTH = 32


def circuit(width: int) -> str:
    """Bristol Fashion for a + b, with its carry, and for a < b. Bits run from the lowest up."""
    gates: list[str] = []

    def gate(name: str, *inputs: int) -> int:
        output = 2 * width + len(gates)
        gates.append(f"{len(inputs)} 1 {' '.join(map(str, inputs))} {output} {name}")
        return output

    def majority(x: int, y: int, z: int) -> int:
        """With one AND, since an XOR costs next to nothing."""
        return gate("XOR", z, gate("AND", gate("XOR", x, z), gate("XOR", y, z)))

    total = [gate("XOR", 0, width)]
    carry = gate("AND", 0, width)
    less = gate("XOR", width, carry)
    for a in range(1, width):
        b = width + a
        total.append(gate("XOR", gate("XOR", a, b), carry))
        carry = majority(a, b, carry)
        less = majority(gate("INV", a), b, less)
    # The outputs are the last wires.
    for wire in (*total, carry, less):
        gate("EQW", wire)
    header = [f"{len(gates)} {2 * width + len(gates)}", f"2 {width} {width}", f"2 {width + 1} 1"]
    return "\n".join([*header, "", *gates, ""])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("a", type=int)
    parser.add_argument("b", type=int)
    parser.add_argument("--params", default="toy", choices=["toy", "small", "medium", "large"])
    options = parser.parse_args()
    a, b = options.a, options.b
    if not (0 <= a < 1 << WIDTH and 0 <= b < 1 << WIDTH):
        parser.error(f"both numbers must be from 0 to {(1 << WIDTH) - 1}")

    keys = ciphermill.IntegerKeys.generate("cnt", options.params)
    inputs = keys.encrypt(number >> place & 1 for number in (a, b) for place in range(WIDTH))
    with ciphermill.Client() as client:
        outputs = client.evaluate_bits(keys, circuit(WIDTH), inputs)
    *total, less = map(keys.decrypt, outputs)
    print(f"{a} + {b} = {sum(bit << place for place, bit in enumerate(total))}")
    print(f"{a} < {b} is {bool(less)}")


if __name__ == "__main__":
    main()
