"""`make test-board-bundle`: a whole bundle, in a clean ARM root with no network and no compiler.

The root is Debian 12's, whose Python is 3.11, with the pynq of a board's image added. BOARD_ROOT
names another to copy instead, such as a board's image. Everything runs in namespaces of its own,
so this needs no root, but it needs Linux 6.7, which lets a namespace have its own emulators.
"""

import json
import os
import shutil
import subprocess
import tarfile
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from ciphermill_overlay.profiles import BOARDS, PROFILES
from deploy.bundle import archive, image, tools
from deploy.bundle.times.__main__ import emulate

BOARD = os.environ.get("BOARD", "pynq-z2")
MACHINE = archive.machine_of(BOARD)
# QEMU's name for the machine, the board's processor, and how its programs' files begin.
EMULATOR, PROCESSOR, ELF_CLASS, ELF_MACHINE = {
    "armv7l": ("qemu-arm-static", "cortex-a9", "01", "28"),
    "aarch64": ("qemu-aarch64-static", "cortex-a53", "02", "b7"),
}[MACHINE]
# A PYNQ-Z2 has 512 MB, of which its kernel keeps some.
MEMORY_LIMIT = 400e6
# QEMU puts a 32-bit program's whole memory in the 4 GB from here, and its own elsewhere.
GUEST_BASE = 1 << 32

ENTER = """
mount -t binfmt_misc none /proc/sys/fs/binfmt_misc
printf %s "$REGISTER" >/proc/sys/fs/binfmt_misc/register
mount -t proc proc "$ROOT/proc"
mount --rbind /dev "$ROOT/dev"
mount --rbind /sys "$ROOT/sys"
"$BUSYBOX" ip link set lo up
exec chroot "$ROOT" /usr/bin/env -i $VARIABLES /bin/sh -ec "$COMMAND"
"""


def run_inside(root, command):
    """What the command prints, and the peak of the memory of all its processes."""
    host = tools.debian("qemu", "amd64", "qemu-user-static", "busybox-static")
    magic = rf"\x7fELF\x{ELF_CLASS}\x01\x01" + r"\x00" * 9 + rf"\x02\x00\x{ELF_MACHINE}\x00"
    mask = r"\xff" * 7 + r"\x00" + r"\xff" * 8 + r"\xfe\xff\xff\xff"
    inside = f"PATH=/usr/local/bin:/usr/bin:/bin HOME=/root LANG=C.UTF-8 QEMU_CPU={PROCESSOR}"
    variables = {
        "REGISTER": f":board:M::{magic}:{mask}:{host}/usr/bin/{EMULATOR}:F",
        "ROOT": str(root),
        "BUSYBOX": str(host / "bin/busybox"),
        "VARIABLES": inside + (f" QEMU_GUEST_BASE={GUEST_BASE}" if MACHINE == "armv7l" else ""),
        "COMMAND": command,
        "PATH": "/usr/sbin:/usr/bin:/sbin:/bin",
    }
    namespaces = ["--map-root-user", "--mount", "--net", "--pid", "--kill-child", "--mount-proc"]
    peak, began = 0, time.monotonic()
    with tempfile.TemporaryFile("w+") as output:
        shell = ["unshare", *namespaces, "sh", "-ec", ENTER]
        with psutil.Popen(shell, env=variables, stdout=output) as process:
            while process.poll() is None:
                with suppress(psutil.NoSuchProcess, ProcessLookupError, FileNotFoundError):
                    peak = max(peak, sum(map(guest_bytes, process.children(recursive=True))))
                time.sleep(0.2)
        output.seek(0)
        printed = output.read()
    memory = f", {peak / 1e6:.0f} MB" if MACHINE == "armv7l" else ""
    print(f"\n$ {command}\n{printed}[{time.monotonic() - began:.0f} s under emulation{memory}]")
    assert process.returncode == 0
    return printed, peak


def guest_bytes(process):
    """Resident memory without the emulator's, with each shared page counted once over all."""
    regions = process.memory_maps(grouped=False)
    starts = (int(region.addr.partition("-")[0], 16) - GUEST_BASE for region in regions)
    return sum(r.pss for r, start in zip(regions, starts, strict=True) if 0 <= start < 1 << 32)


def check_memory(peak):
    # The 64-bit boards have 2 GB or more.
    assert MACHINE != "armv7l" or 20e6 < peak < MEMORY_LIMIT


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    """With the bundle installed."""
    folder = tmp_path_factory.mktemp("board") / "root"
    source = image.root(MACHINE, os.environ.get("BOARD_ROOT"))
    subprocess.run(["cp", "-R", "--preserve=mode,timestamps", f"{source}/.", folder], check=True)
    for name in ("proc", "dev", "sys", "tmp", "root"):
        (folder / name).mkdir(exist_ok=True)
    # Installing Debian's packages would have done this. psycopg finds libpq by it.
    run_inside(folder, "/sbin/ldconfig")
    python = image.python_version(folder)
    if not (packages := image.packages(folder)).exists():
        image.add_pynq(packages, BOARD, python)

    with tarfile.open(archive.build(BOARD, python)) as bundle:
        bundle.extractall(folder / "root", filter="tar")
    for path in (tools.ROOT / "scripts/with-service", *Path(__file__).parent.glob("*.py")):
        shutil.copy(path, folder / "root")
    printed, peak = run_inside(folder, f"/root/ciphermill-{BOARD}/install")
    assert "libpq5" not in printed
    check_memory(peak)
    return folder


def test_the_doctor(root):
    _, peak = run_inside(root, "ciphermill doctor --report /root/report.json")
    report = json.loads((root / "root/report.json").read_text())
    assert report["machine"] == MACHINE
    working = {backend["name"] for backend in report["backends"] if backend["available"]}
    assert working == {"native", "gmpy2"}
    assert "pynq" in report["system"]["packages"]
    assert report["system"]["packages"]["pydantic"].startswith("2.")
    check_memory(peak)


def test_both_main_jobs_through_the_service(root):
    python = "/opt/ciphermill/bin/python"
    printed, peak = run_inside(root, f"{python} /root/with-service {python} /root/main_job.py")
    found = json.loads(printed)
    assert (found["product"], found["bits"]) == ([8, 15], [0, 1, 1, 0])
    assert found["metrics"]["backend"] == "native"
    check_memory(peak)


if MACHINE == "armv7l":

    def test_both_main_jobs_on_the_simulated_overlay_from_32_bits(root):
        """numpy's indices and its default integers are narrower there. Each answer is checked."""
        ours = root / f"opt/ciphermill/lib/python{image.python_version(root)}/site-packages"
        profile, jobs = PROFILES[BOARDS[BOARD].profiles[0]], ["product-seal-4096", "cnt-toy-x1"]
        found = list(emulate(root, [ours, image.packages(root)], profile, jobs))
        assert [job["job"] for job in found] == jobs
        assert all(job["cycles"] > 100_000 for job in found)
