"""What is wrong with JSON that a person wrote, in plainer words than the parser's."""

import json


def cause(error: json.JSONDecodeError) -> str:
    before, rest = error.doc[: error.pos].rstrip(), error.doc[error.pos :]
    if rest.startswith(("#", "//", "/*")):
        return "it may have no comments"
    if rest.startswith("```"):
        return "remove the ``` lines around it"
    # Python points at the bracket before 3.13, and at the comma from then on.
    if (before[-1:] + rest[:1]) in (",]", ",}") or "trailing comma" in error.msg:
        return "a comma may not come before a closing bracket"
    if rest.startswith(("'", "\u2018", "\u201c", "\u201d", "\u201e")):
        return 'its quotes must be straight and double (")'
    return f"{error.msg}, at {rest[:12]!r}" if rest else "it ends too soon"
