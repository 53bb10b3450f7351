"""`cnt.encrypt`: a CNT ciphertext for each bit."""

from collections.abc import Iterator, Sequence
from typing import Literal

from pydantic import Field, StrictBool

from ciphermill_core.buffers import Buffer
from ciphermill_core.integer import baseline, cnt, formats
from ciphermill_core.integer.keys import CntKey
from ciphermill_core.integer.params import CNT, named_params, security_warning
from ciphermill_core.integer.plain import parse_bits
from ciphermill_core.summary import Summary
from ciphermill_service.backends import BASELINE
from ciphermill_service.operations.inputs import Inputs
from ciphermill_service.operations.interface import (
    JobRequest,
    ObjectId,
    Operation,
    Plan,
    Reference,
    Unit,
)
from ciphermill_service.operations.run import JobWarning, Run

# Seconds for each bit of the expanded key: once a pass, and again for each bit encrypted.
_PASS_S = 6e-11
_BIT_S = 1e-11
# Bits of the expanded key that one timed run covers.
_TIMED_BITS = 1 << 29


class CntEncryptRequest(JobRequest):
    """Encrypts bits under a CNT public key. One output a bit. The service sees the bits."""

    op: Literal["cnt.encrypt"]
    public_key: ObjectId
    bits: str = Field(description="The characters 0 and 1.", examples=["0110"], repr=False)
    low_weight: StrictBool = Field(False, description="Sparse multipliers, which are weaker.")


class CntEncrypt(Operation[CntEncryptRequest]):
    name = "cnt.encrypt"
    request_type = CntEncryptRequest
    secret_field = "bits"
    gmpy2_slowdown = 10

    def references(self, request: CntEncryptRequest) -> Iterator[Reference]:
        yield Reference("public_key", request.public_key, "public_key", "cnt")

    def plan(self, request: CntEncryptRequest, inputs: Inputs) -> Plan:
        count = len(parse_bits(request.bits))
        size = inputs.check(request.public_key, lambda key: named_params("cnt", key.params or ""))
        params = CNT[size.name]
        key_bits, ciphertext_bytes = params.tau * params.gamma, params.gamma // 8
        later_passes = (count - 1) // cnt.BITS_PER_PASS
        args = {"size": params.name, "low_weight": request.low_weight}
        warning = security_warning(params, low_weight=request.low_weight)
        return Plan(
            outputs=count,
            output_bytes=count * ciphertext_bytes,
            memory_bytes=(32 + 3 * min(count, cnt.BITS_PER_PASS)) * ciphertext_bytes,
            shared_s=key_bits * _PASS_S,
            own_s=key_bits * (later_passes * _PASS_S + count * _BIT_S),
            units=[Unit(args=args, count=count, objects=[request.public_key])],
            batch_key=f"{request.public_key} {request.low_weight}",
            warnings=[JobWarning(code="low-security", detail=warning)],
        )

    def merge(self, requests: Sequence[CntEncryptRequest]) -> CntEncryptRequest:
        return requests[0].model_copy(update={"bits": "".join(each.bits for each in requests)})

    def run(self, request: CntEncryptRequest, run: Run) -> None:
        engine = run.backend.integers()
        key = run.inputs.cached(request.public_key, _load_key)
        bits = parse_bits(request.bits)
        summary = Summary("ciphertext", "cnt", key.params.name, key.fingerprint)
        ciphertexts = cnt.encrypt(engine, key, bits, run.control, low_weight=request.low_weight)
        for ciphertext in run.computed(ciphertexts):
            run.emit([formats.save_ciphertext(ciphertext)], summary)

    def time_unit(self, unit: Unit, run: Run) -> float:
        key = run.inputs.cached(unit.objects[0], _load_key)
        low_weight = unit.args["low_weight"]
        if run.backend.name == BASELINE:
            return baseline.cnt_encrypt_seconds(key, low_weight=low_weight)
        engine, tau = run.backend.integers(), key.params.tau
        terms = min(tau, _TIMED_BITS // key.params.gamma)
        part = run.least_time(
            lambda: cnt.encrypt_pass(engine, key, [1], terms, low_weight, run.control)
        )
        return part * tau / terms


def _load_key(data: Buffer) -> CntKey:
    return formats.load_public_key(data, "cnt")
