"""`cmnt.encrypt`: a CMNT ciphertext for each bit."""

from collections.abc import Iterator
from typing import Literal

from pydantic import Field

from ciphermill_core.evaluator.inputs import Inputs
from ciphermill_core.evaluator.operation import Estimate, Operation, Reference, Unit
from ciphermill_core.evaluator.operations import integer_common
from ciphermill_core.evaluator.operations.integer_common import Bits, load_cmnt_key
from ciphermill_core.evaluator.requests import JobRequest, ObjectId
from ciphermill_core.evaluator.run import Run
from ciphermill_core.evaluator.splitting import split_field
from ciphermill_core.integer import cmnt
from ciphermill_core.integer.params import CMNT
from ciphermill_core.integer.plain import parse_bits

# Seconds for each bit of each of the β long products.
_PRODUCT_BIT_S = 2e-9


class CmntEncryptRequest(JobRequest):
    """Encrypts bits under a CMNT public key. One output a bit. The service sees the bits."""

    op: Literal["cmnt.encrypt"]
    public_key: ObjectId
    bits: Bits = Field(repr=False)


class CmntEncrypt(Operation[CmntEncryptRequest]):
    name = "cmnt.encrypt"
    request_type = CmntEncryptRequest
    secret_field = "bits"
    gmpy2_slowdown = 4

    def references(self, request: CmntEncryptRequest) -> Iterator[Reference]:
        yield Reference("public_key", request.public_key, "public_key", "cmnt")

    def estimate(self, request: CmntEncryptRequest, inputs: Inputs) -> Estimate:
        count = len(parse_bits(request.bits))
        params = CMNT[integer_common.size_of_key(inputs, request.public_key, "cmnt")]
        ciphertext_bytes = params.gamma // 8
        return Estimate(
            outputs=count,
            output_bytes=count * ciphertext_bytes,
            memory_bytes=(params.beta + 96) * ciphertext_bytes,
            own_s=count * params.beta * params.gamma * _PRODUCT_BIT_S,
            units=[Unit(args={"size": params.name}, count=count, objects=[request.public_key])],
            warnings=integer_common.security_warnings(params),
        )

    def split(self, request: CmntEncryptRequest, count: int) -> list[CmntEncryptRequest]:
        return split_field(request, "bits", count)

    def run(self, request: CmntEncryptRequest, run: Run) -> None:
        engine = run.backend.integers()
        with integer_common.key_with_tables(run.inputs, request.public_key, load_cmnt_key) as key:
            ciphertexts = cmnt.encrypt(engine, key, parse_bits(request.bits), run.control)
            integer_common.emit_ciphertexts(run, run.computed(ciphertexts))

    def time_unit(self, unit: Unit, run: Run) -> float:
        key = run.inputs.cached(unit.objects[0], load_cmnt_key)
        return integer_common.timer(run).cmnt_encrypt(key)
