"""What a job can ask for. Each operation is a module here and a line in `OPERATIONS`."""

from ciphermill_service.operations.cnt_encrypt import CntEncrypt
from ciphermill_service.operations.fv_multiply import FvMultiply
from ciphermill_service.operations.interface import AnyOperation

_ALL: list[AnyOperation] = [
    FvMultiply(),
    CntEncrypt(),
]
OPERATIONS = {operation.name: operation for operation in _ALL}
