"""A small disk that really fills."""

import subprocess
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def small_disk(folder, megabytes):
    """A file system in a mount namespace of its own, which goes when `cat` sees its input end."""
    script = f'mount -t tmpfs -o size={megabytes}m disk "$0" && echo mounted && cat'
    command = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, folder]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline() == b"mounted\n"
        yield Path(f"/proc/{holder.pid}/root{folder}")
