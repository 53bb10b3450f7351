"""Keeps a job's plain text in a blob of its own, which is erased when the job ends."""

from xxhash import xxh3_64_digest

from ciphermill_service.store.interface import DamagedError, Store

_CHECKSUM_BYTES = 8


def put_plain(store: Store, text: str) -> tuple[str, int]:
    """The blob's name and size. Its checksum lies inside it: one kept elsewhere would outlive it,
    and give a few bits away."""
    data = text.encode()
    name = store.new_name(secret=True)
    store.put(name, xxh3_64_digest(data) + data)
    return name, _CHECKSUM_BYTES + len(data)


def read_plain(store: Store, name: str, size: int) -> str:
    blob = bytes(store.read(name, 0, size))
    checksum, data = blob[:_CHECKSUM_BYTES], blob[_CHECKSUM_BYTES:]
    if xxh3_64_digest(data) != checksum:
        raise DamagedError("no longer matches its checksum")
    return data.decode()
