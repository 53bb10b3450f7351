"""Our own wheel, with the native kernels, for Linux machines that have no Rust.

Usage: python -m deploy.bundle.wheel MACHINE...
"""

import argparse
import os
import shutil
import tempfile
import zipfile
from pathlib import Path

from deploy.bundle import tools

# Rust's name for each machine, and zig's. zig links against glibc 2.17, whatever this machine has.
TARGETS = {
    "x86_64": ("x86_64-unknown-linux-gnu", "x86_64-linux-gnu.2.17"),
    "aarch64": ("aarch64-unknown-linux-gnu", "aarch64-linux-gnu.2.17"),
    "armv7l": ("armv7-unknown-linux-gnueabihf", "arm-linux-gnueabihf.2.17 -mcpu=cortex_a9"),
}


def build(machine: str, folder: Path) -> Path:
    """One wheel serves every Python from 3.10 on."""
    print(f"Building ciphermill for {machine}.", flush=True)
    rust_target, zig_target = TARGETS[machine]
    python = tools.python("3.10")
    tools.run("rustup", "--quiet", "target", "add", rust_target)

    # In a lasting place, because cargo builds everything again for a linker at another path.
    linker = tools.TOOLS / f"cross-rust/link-{machine}"
    linker.parent.mkdir(exist_ok=True)
    # pip's PYTHONPATH would hide the package that holds zig.
    command = f'env -u PYTHONPATH cargo-zigbuild zig cc -- -target {zig_target} "$@"'
    linker.write_text(f"#!/bin/sh\nexec {command}\n")
    linker.chmod(0o755)

    with tempfile.TemporaryDirectory() as temporary:
        work = Path(temporary)
        # setuptools would also pack whatever an earlier build left in build/.
        (work / "setup.cfg").write_text(
            f"[build]\nbuild_base = {work}/build\n[egg_info]\negg_base = {work}\n"
        )
        tools.run(
            *(python, "-m", "pip", "wheel", "--quiet", "--no-deps", "--wheel-dir", work, "."),
            variables={
                "PATH": f"{python.parent}{os.pathsep}{os.environ['PATH']}",
                "DIST_EXTRA_CONFIG": str(work / "setup.cfg"),
                "_PYTHON_HOST_PLATFORM": f"linux-{machine}",
                "CARGO_BUILD_TARGET": rust_target,
                "CARGO_TARGET_DIR": str(linker.parent),
                f"CARGO_TARGET_{rust_target.upper().replace('-', '_')}_LINKER": str(linker),
                "PYO3_NO_PYTHON": "1",
                "RUSTFLAGS": "",
            },
        )
        [built] = work.glob("*.whl")
        # The kernels are optional to setuptools, which goes on without them.
        with zipfile.ZipFile(built) as archive:
            if not any(name.endswith(".so") for name in archive.namelist()):
                raise SystemExit("The kernels did not build: PIP_VERBOSE=2 shows cargo's errors.")
        tools.repair(built, work / "repaired", python)
        [repaired] = (work / "repaired").iterdir()
        folder.mkdir(parents=True, exist_ok=True)
        return Path(shutil.copy(repaired, folder))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("machines", nargs="+", choices=TARGETS)
    for name in parser.parse_args().machines:
        print(build(name, tools.ROOT / "dist").relative_to(tools.ROOT))
