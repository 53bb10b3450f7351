"""The scale of a result that goes back to TenSEAL.

TenSEAL adds only ciphertexts of one scale, so after each rescaling it writes its context's scale
over the true one. A job reaches that scale by arithmetic. This is for results where it did not.
"""

from collections.abc import Sequence

from ciphermill._errors import warn_caller
from ciphermill_core.rlwe import checks, formats
from ciphermill_core.rlwe.params import RlweParams
from ciphermill_core.rlwe.seal_objects import summarize, summarize_quickly

# A scale is never overwritten if that would change the values by more than this share.
_LARGEST_ERROR = 2.0**-10


def at_scale(
    chunks: Sequence[bytes], scale: float, params: RlweParams
) -> tuple[Sequence[bytes], float]:
    """The chunks, and the scale for TenSEAL to encode its plaintexts at."""
    found = [checks.scale_of(summarize_quickly(chunk) or summarize(chunk)) for chunk in chunks]
    error = max(abs(each / scale - 1) for each in found)
    if not error:
        return chunks, scale
    if error > _LARGEST_ERROR:
        warn_caller(
            f"this result keeps its true scale, {found[0]!r}: no level was spent on reaching "
            f"TenSEAL's {scale!r}, and writing that over it would put its values out by "
            f"{error:.2%}. It decrypts rightly, but TenSEAL will not add it to other vectors"
        )
        return chunks, found[0]
    warn_caller(
        f"this result's values are out by a relative {error:.1e}, as TenSEAL's own would be: no "
        "level was spent on reaching TenSEAL's scale, so that is written over the true one"
    )
    loaded = (formats.load_ciphertext(chunk, params) for chunk in chunks)
    return [b"".join(formats.save_ciphertext(w, params, scale=scale)) for w in loaded], scale
