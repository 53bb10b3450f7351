"""What a job can ask for. Each operation is a module here and a line in `OPERATIONS`."""

from ciphermill_service.operations.cmnt_encrypt import CmntEncrypt
from ciphermill_service.operations.cnt_encrypt import CntEncrypt
from ciphermill_service.operations.cnt_evaluate import CntEvaluate
from ciphermill_service.operations.fv_evaluate import FvEvaluate
from ciphermill_service.operations.fv_multiply import FvMultiply
from ciphermill_service.operations.int_multiply import IntMultiply
from ciphermill_service.operations.interface import AnyOperation
from ciphermill_service.operations.poly_multiply import PolyMultiply

_ALL: list[AnyOperation] = [
    FvMultiply(),
    FvEvaluate(),
    PolyMultiply(),
    CntEncrypt(),
    CmntEncrypt(),
    CntEvaluate(),
    IntMultiply(),
]
OPERATIONS = {operation.name: operation for operation in _ALL}
