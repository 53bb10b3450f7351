"""Routines that have been written, since writing one takes longer than running it."""

from collections import OrderedDict
from collections.abc import Callable, Hashable

from ciphermill_overlay import routine_files
from ciphermill_overlay.routine import Routine

# Those used least lately go first. A routine's size is mostly its tables of twiddles.
_MAX_BYTES = 128 << 20

_routines: OrderedDict[Hashable, tuple[Routine, int]] = OrderedDict()


def written(write: Callable[..., Routine], *arguments: Hashable) -> Routine:
    """`write(*arguments)`, from memory or else from the disk if it has been written before."""
    key = write, arguments
    if found := _routines.get(key):
        _routines.move_to_end(key)
        return found[0]
    routine = routine_files.kept(write, arguments)
    size = sum(image.nbytes for image in {launch.image for launch in routine.launches})
    while _routines and size + sum(held for _, held in _routines.values()) > _MAX_BYTES:
        _routines.popitem(last=False)
    _routines[key] = routine, size
    return routine
