"""`make test-board-bundle`: a whole bundle, in a clean ARM root with no network and no compiler.

The root is Debian 12's, whose Python is 3.11, with the pynq of a board's image added. BOARD_ROOT
names another to copy instead, such as a board's image. Everything runs in namespaces of its own,
so this needs no root, but it needs Linux 6.7, which lets a namespace have its own emulators.
"""

import json
import os
import shlex
import shutil
import subprocess
import tarfile
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from ciphermill_overlay.sim import build
from deploy.bundle import archive, armv7, install, tools
from tests.support.overlay import NARROW, bitstream

BOARD = os.environ.get("BOARD", "pynq-z2")
MACHINE = archive.machine_of(BOARD)
# Debian's name for the machine, QEMU's, the board's processor, and how its programs' files begin.
ARCHITECTURE, EMULATOR, PROCESSOR, ELF_CLASS, ELF_MACHINE = {
    "armv7l": ("armhf", "qemu-arm-static", "cortex-a9", "01", "28"),
    "aarch64": ("arm64", "qemu-aarch64-static", "cortex-a53", "02", "b7"),
}[MACHINE]
# What Kria-PYNQ installs, and the nearest releases to what the PYNQ 3.1 image has.
IMAGE_PYNQ = (
    ["pynq==3.0.1", "pynqmetadata==0.1.2", "pynqutils==0.1.1"]
    if BOARD == "kv260"
    else ["pynq==3.1.2", "pynqmetadata==0.1.9", "pynqutils==0.1.2"]
)
IMAGE_OTHERS = ["pydantic==1.9.1", "ipython==8.4.0", "jsonschema==4.9.0", "nest-asyncio==1.5.5"]
IMAGE_OTHERS += ["python-magic", "setuptools==59.6.0", "tqdm==4.64.0", "websockets==10.3"]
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
    source = os.environ.get("BOARD_ROOT") or tools.debian(
        f"{ARCHITECTURE}-root", ARCHITECTURE, "python3", "coreutils", "dash", "libpq5", "libstdc++6"
    )
    subprocess.run(["cp", "-R", "--preserve=mode,timestamps", f"{source}/.", folder], check=True)
    for name in ("proc", "dev", "sys", "tmp", "root"):
        (folder / name).mkdir(exist_ok=True)
    code = "import sys; print(*sys.version_info[:2], sep='.')"
    python = run_inside(folder, f"python3 -c {shlex.quote(code)}")[0].strip()

    image = folder / install.IMAGE_ENVIRONMENT / f"lib/python{python}/site-packages"
    if not image.exists():
        # These are for x86-64, but the little in them that is compiled is optional.
        add = ["uv", "pip", "install", "--quiet", "--python", tools.python(python), "--target"]
        tools.run(*add, image, *IMAGE_OTHERS)
        tools.run(*add, image, "--no-deps", *IMAGE_PYNQ)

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

    def test_the_notebook_drives_the_simulated_overlay_from_32_bits(root, tmp_path, monkeypatch):
        variables = armv7.toolchain(tmp_path, "3.10")
        monkeypatch.setenv("PATH", variables["PATH"])
        monkeypatch.setenv("CXX", "arm-linux-gnueabihf-g++")
        shutil.copy(build.library(NARROW), root / "root/simulator.so")
        bitstream(root / "root")
        printed, peak = run_inside(
            root,
            "CIPHERMILL_BITSTREAM=/root/ciphermill.bit /opt/ciphermill/bin/python "
            "/root/notebook.py /opt/ciphermill/first.ipynb /root/simulator.so",
        )
        assert printed.splitlines()[1:3] == ["[10, 18, 28]", "1"]
        assert printed.count(" on fpga: ") == 2
        check_memory(peak)
