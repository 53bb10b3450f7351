"""Bodies of several objects, each after its length, written apart from the project's own."""

import io
import struct


def frames(contents):
    return b"".join(struct.pack("<Q", len(each)) + each for each in contents)


def unframed(body):
    reader, contents = io.BytesIO(body), []
    while header := reader.read(8):
        contents.append(reader.read(*struct.unpack("<Q", header)))
    assert frames(contents) == body, "the body is cut short"
    return contents
