"""What a job can ask for. Each operation is a module here and a line in `OPERATIONS`."""

from ciphermill_core.evaluator.operation import AnyOperation
from ciphermill_core.evaluator.operations.circuit_evaluate import (
    BgvEvaluate,
    CkksEvaluate,
    FvEvaluate,
)
from ciphermill_core.evaluator.operations.cmnt_encrypt import CmntEncrypt
from ciphermill_core.evaluator.operations.cnt_encrypt import CntEncrypt
from ciphermill_core.evaluator.operations.cnt_evaluate import CntEvaluate
from ciphermill_core.evaluator.operations.fv_multiply import FvMultiply
from ciphermill_core.evaluator.operations.int_multiply import IntMultiply
from ciphermill_core.evaluator.operations.poly_multiply import PolyMultiply

_ALL: list[AnyOperation] = [
    FvMultiply(),
    FvEvaluate(),
    BgvEvaluate(),
    CkksEvaluate(),
    PolyMultiply(),
    CntEncrypt(),
    CmntEncrypt(),
    CntEvaluate(),
    IntMultiply(),
]
OPERATIONS = {operation.name: operation for operation in _ALL}
