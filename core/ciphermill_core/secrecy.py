"""Recognition of secret keys, so that the SDK never sends one and the service never keeps one.

It knows the keys of SEAL, TenSEAL and Ciphermill, as bytes or spelt out in text. It looks only at
headers, so a key that is cut off or joined to other objects is caught too.
"""

from contextlib import suppress

from ciphermill_core import tensors
from ciphermill_core.buffers import Buffer
from ciphermill_core.errors import BadInputError
from ciphermill_core.seal import container, layout, text, uncompressed, wrappers

_MAX_JOINED_OBJECTS = 64


def refuse_secrets(data: Buffer, *, plaintext: bool = False) -> None:
    """Raise `BadInputError` if the bytes hold a secret key.

    SEAL's secret key has the layout of a plaintext in NTT form with a scale of 1. `plaintext` is
    the owner's word that this is one.
    """
    if uncompressed.read_header(data):  # exactly one ciphertext
        return
    view = memoryview(text.written_head(data)[1] or data)
    metadata = tensors.peek(view)
    if metadata and metadata["kind"].endswith(".secret_key"):
        raise _refusal("this is a secret key")
    context = wrappers.read_tenseal_context(view)
    if context and context.secret_key:
        raise _refusal("this TenSEAL context holds a secret key")
    if not plaintext and _holds_ntt_plaintext(wrappers.strip_pyfhel_prefix(view)):
        raise _refusal(
            "this looks like a SEAL secret key (if it is a plaintext in NTT form, upload it with "
            "kind=plaintext)"
        )


def _holds_ntt_plaintext(view: memoryview) -> bool:
    for _ in range(_MAX_JOINED_OBJECTS):
        if len(view) < container.HEADER.size or view[: len(container.MAGIC)] != container.MAGIC:
            break
        header = container.Header.read(view)
        with suppress(BadInputError):
            head = container.open_body(view, header).head(layout.HEAD_BYTES)
            if layout.identify(head, header.major) == "plaintext" and layout.is_like_a_secret_key(
                head
            ):
                return True
        view = view[max(header.size, container.HEADER.size) :]
    return False


def _refusal(finding: str) -> BadInputError:
    return BadInputError("secret-key", f"{finding}; secret keys stay with their owner")
