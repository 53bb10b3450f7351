"""`cnt.encrypt`: a CNT ciphertext for each bit."""

from collections.abc import Iterator, Sequence
from typing import Literal

from pydantic import Field, StrictBool

from ciphermill_core.evaluator.inputs import Inputs
from ciphermill_core.evaluator.operation import Estimate, Operation, Reference, Unit
from ciphermill_core.evaluator.operations import integer_common
from ciphermill_core.evaluator.operations.integer_common import Bits, load_cnt_key
from ciphermill_core.evaluator.requests import JobRequest, ObjectId
from ciphermill_core.evaluator.run import Run
from ciphermill_core.evaluator.splitting import split_field
from ciphermill_core.integer import cnt
from ciphermill_core.integer.params import CNT
from ciphermill_core.integer.plain import parse_bits
from ciphermill_core.integer.tables import TABLE_SIZES

# Seconds for each bit of the expanded key: once a pass, and again for each bit encrypted.
_PASS_S = 6e-11
_BIT_S = 1e-11
# And to make a table, which then takes the place of the passes.
_TABLE_S = 3e-10
# The most ciphertext that timing a pass holds.
_TIMED_BYTES = 16 << 20


class CntEncryptRequest(JobRequest):
    """Encrypts bits under a CNT public key. One output a bit. The service sees the bits."""

    op: Literal["cnt.encrypt"]
    public_key: ObjectId
    bits: Bits = Field(repr=False)
    low_weight: StrictBool = Field(
        False,
        description="Multipliers with 15 bits set, which have less entropy than the scheme's "
        "proof of security assumes.",
    )


class CntEncrypt(Operation[CntEncryptRequest]):
    name = "cnt.encrypt"
    request_type = CntEncryptRequest
    secret_field = "bits"
    gmpy2_slowdown = 10

    def references(self, request: CntEncryptRequest) -> Iterator[Reference]:
        yield Reference("public_key", request.public_key, "public_key", "cnt")

    def estimate(self, request: CntEncryptRequest, inputs: Inputs) -> Estimate:
        count = len(parse_bits(request.bits))
        params = CNT[integer_common.size_of_key(inputs, request.public_key, "cnt")]
        key_bits, ciphertext_bytes = params.tau * params.gamma, params.gamma // 8
        later_passes = (count - 1) // cnt.BITS_PER_PASS
        # A pass shares its expansion of the key, so a bit costs less the more there are.
        rounded_up = 1 << (count - 1).bit_length()
        timed = min(rounded_up, cnt.BITS_PER_PASS, _TIMED_BYTES // ciphertext_bytes)
        args = {"size": params.name, "low_weight": request.low_weight, "bits": timed}
        # A job of this many bits makes the key's table, unless its worker has that already.
        makes_table = params.name in TABLE_SIZES and count >= cnt.TABLE_AFTER_BITS
        return Estimate(
            outputs=count,
            output_bytes=count * ciphertext_bytes,
            memory_bytes=(32 + 3 * min(count, cnt.BITS_PER_PASS)) * ciphertext_bytes,
            shared_s=key_bits * (_TABLE_S if makes_table else _PASS_S),
            own_s=key_bits * (later_passes * _PASS_S + count * _BIT_S),
            units=[Unit(args=args, count=count, objects=[request.public_key])],
            batch_key=f"{request.public_key} {request.low_weight}",
            warnings=integer_common.security_warnings(params, low_weight=request.low_weight),
        )

    def is_small(self, request: CntEncryptRequest) -> bool:
        return len(request.bits) <= cnt.BITS_PER_PASS

    def merge(self, requests: Sequence[CntEncryptRequest]) -> CntEncryptRequest:
        return requests[0].model_copy(update={"bits": "".join(each.bits for each in requests)})

    def split(self, request: CntEncryptRequest, count: int) -> list[CntEncryptRequest]:
        return split_field(request, "bits", count)

    def run(self, request: CntEncryptRequest, run: Run) -> None:
        engine, bits = run.backend.integers(), parse_bits(request.bits)
        with integer_common.key_with_tables(run.inputs, request.public_key, load_cnt_key) as key:
            ciphertexts = cnt.encrypt(engine, key, bits, run.control, low_weight=request.low_weight)
            integer_common.emit_ciphertexts(run, run.computed(ciphertexts))

    def time_unit(self, unit: Unit, run: Run) -> float:
        key = run.inputs.cached(unit.objects[0], load_cnt_key)
        bits: int = unit.args.get("bits", 1)
        timer = integer_common.timer(run)
        return timer.cnt_encrypt(key, low_weight=unit.args["low_weight"], bits=bits) / bits
