"""The Ciphermill SDK. The names in `__all__` are its whole public interface."""

from importlib.metadata import version as _version

from ciphermill._client import AsyncClient, Client
from ciphermill._errors import (
    AuthenticationError,
    BusyError,
    CiphermillError,
    CiphermillWarning,
    InvalidInputError,
    JobError,
    NotFoundError,
    ServiceError,
    TooLargeError,
    UnreachableError,
    WaitTimeoutError,
)
from ciphermill._integer_keys import IntegerKeys
from ciphermill._local.local import Local
from ciphermill._models import BackendStatus, Job, Metrics, Problem, StoredObject
from ciphermill._rlwe.arrays import Encrypted
from ciphermill._rlwe.ckks_keys import CkksKeys
from ciphermill._rlwe.keys import BgvKeys, Ciphertext, FvKeys
from ciphermill._rlwe.self_check import check_keys
from ciphermill._rlwe.session import (
    AsyncBgvSession,
    AsyncCkksSession,
    AsyncFvSession,
    BgvSession,
    CkksSession,
    FvSession,
)
from ciphermill._rlwe.vectors import Plaintext

__version__ = _version("ciphermill")

__all__ = [
    "AsyncBgvSession",
    "AsyncCkksSession",
    "AsyncClient",
    "AsyncFvSession",
    "AuthenticationError",
    "BackendStatus",
    "BgvKeys",
    "BgvSession",
    "BusyError",
    "CiphermillError",
    "CiphermillWarning",
    "Ciphertext",
    "CkksKeys",
    "CkksSession",
    "Client",
    "Encrypted",
    "FvKeys",
    "FvSession",
    "IntegerKeys",
    "InvalidInputError",
    "Job",
    "JobError",
    "Local",
    "Metrics",
    "NotFoundError",
    "Plaintext",
    "Problem",
    "ServiceError",
    "StoredObject",
    "TooLargeError",
    "UnreachableError",
    "WaitTimeoutError",
    "check_keys",
]
