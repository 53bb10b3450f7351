"""Checks on this machine that evaluation keys belong to a secret key."""

from typing import Any

from ciphermill._errors import InvalidInputError, translated
from ciphermill._rlwe import libraries
from ciphermill._rlwe.keys import Keys
from ciphermill_core.buffers import Buffer
from ciphermill_core.rlwe import formats
from ciphermill_core.rlwe.secret import SecretKey


@translated()
def check_keys(
    context: Any, secret_key: Any = None, *, relin_keys: Any = None, galois_keys: Any = None
) -> None:
    """Raise `InvalidInputError` unless every evaluation key was made under the secret key.

    Keys under another secret give garbage, which the service cannot see. The arguments are those
    of `Client.fv`, for any of FV, BGV and CKKS; `secret_key` is needed where `context` holds none.
    Nothing is sent anywhere.
    """
    keys = libraries.key_set(context)
    params = formats.load_params(_local(keys.params))
    if isinstance(context, Keys) and secret_key is None:
        secret = context._require_secret()
    else:
        data = libraries.secret_key(context if secret_key is None else secret_key)
        secret = SecretKey.from_words(params, formats.load_secret_key(data, params))

    relin = keys.relin_keys if relin_keys is None else libraries.blob(relin_keys)
    galois = keys.galois_keys if galois_keys is None else libraries.blob(galois_keys)
    if relin is None and galois is None:
        raise InvalidInputError(
            "missing-key", "there are no relinearisation or Galois keys to check"
        )
    if relin is not None and not secret.made(formats.load_relin_key(_local(relin), params)):
        raise _foreign("the relinearisation keys were")
    if galois is not None:
        for element, key in formats.load_galois_keys(_local(galois), params).items():
            if not secret.made(key, element):
                raise _foreign(f"the Galois key for element {element} was")


def _local(blob: libraries.Blob) -> Buffer:
    if not isinstance(blob, Buffer):
        raise InvalidInputError("wrong-type", "download a stored object to check it")
    return blob


def _foreign(subject: str) -> InvalidInputError:
    return InvalidInputError("wrong-key", f"{subject} not made under this secret key")
