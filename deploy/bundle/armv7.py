"""Cross-compiles, for 32-bit ARM, the packages that publish no wheel for it."""

import os
import shlex
import shutil
import tempfile
from pathlib import Path

from deploy.bundle import tools

_TRIPLE = "arm-linux-gnueabihf"

# pip's arguments for each package. numpy is built without BLAS and without vector code: we use
# neither its linear algebra nor its floating-point loops, and they are most of its build.
PACKAGES: dict[str, list[str]] = {
    "cffi": [],
    "gmpy2": [],
    "httptools": [],
    "numpy": [
        "--config-settings=setup-args=--cross-file={toolchain}/meson.ini",
        "--config-settings=setup-args=-Dallow-noblas=true",
        "--config-settings=setup-args=-Dblas=none",
        "--config-settings=setup-args=-Dlapack=none",
        "--config-settings=setup-args=-Ddisable-optimization=true",
    ],
    "psutil": [],
    "uvloop": [],
    "zstandard": ["--config-settings=--build-option=--no-cffi-backend"],
}

# The last flags win, so no package gets the -O3 or the debugging data that it asks for. numpy's
# copy of LAPACK and its random numbers, which no job waits for, are slow to optimise.
_COMPILER = """#!/bin/sh
case "$*" in *lapack_lite* | *numpy/random/*) level=0 ;; *) level=2 ;; esac
exec {command} "$@" -O$level -g0 -s
"""


def wheel(name: str, version: str, python_version: str) -> Path:
    """The package's wheel, with the C libraries that it needs inside. It is built only once."""
    folder = tools.TOOLS / f"armv7-wheels/python{python_version}"
    pattern = f"{name}-{version}-*.whl"
    if not any(folder.glob(pattern)):
        print(f"Compiling {name} {version} for armv7l.", flush=True)
        python = tools.python(python_version)
        with tempfile.TemporaryDirectory() as temporary:
            work = Path(temporary)
            variables = toolchain(work, python_version)
            options = [option.format(toolchain=work) for option in PACKAGES[name]]
            tools.run(
                *(python, "-m", "pip", "wheel", "--quiet", "--no-deps", "--no-cache-dir"),
                *("--no-build-isolation", "--no-binary", name, *options),
                *("--wheel-dir", work, f"{name}=={version}"),
                variables=variables,
            )
            [built] = work.glob("*.whl")
            tools.repair(built, folder, python, _libraries() / f"usr/lib/{_TRIPLE}")
    return next(folder.glob(pattern))


def _libraries() -> Path:
    return tools.debian("armhf-libraries", "armhf", "libffi-dev", "libmpc-dev", "libpython3.11-dev")


def toolchain(folder: Path, version: str) -> dict[str, str]:
    """Write the compilers and their settings into `folder`; return the variables that pick them."""
    python, libraries = tools.python(version), _libraries()
    compiler = tools.debian("armhf-compiler", "amd64", f"g++-{_TRIPLE}")

    # Python's headers are the same everywhere, but for pyconfig.h: the sizes of C's types and the
    # system's functions. Those do not depend on Python's version, so Debian's file serves them all.
    headers = shutil.copytree(python.parents[1] / f"include/python{version}", folder / "include")
    shutil.copy(libraries / f"usr/include/{_TRIPLE}/python3.11/pyconfig.h", headers)

    flags = [f"--sysroot={libraries}", f"-I{headers}", f"-L{libraries}/usr/lib/{_TRIPLE}"]
    own_libraries = f"LD_LIBRARY_PATH={compiler}/usr/lib/x86_64-linux-gnu"
    for name in ("gcc", "g++", "ar", "ranlib", "strip"):
        command = ["env", own_libraries, f"{compiler}/usr/bin/{_TRIPLE}-{name}"]
        script = folder / f"{_TRIPLE}-{name}"
        if name in ("gcc", "g++"):
            script.write_text(_COMPILER.format(command=shlex.join(command + flags)))
        else:
            script.write_text(f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n')
        script.chmod(0o755)

    (folder / "meson.ini").write_text(
        f"[binaries]\nc = '{_TRIPLE}-gcc'\ncpp = '{_TRIPLE}-g++'\n"
        f"ar = '{_TRIPLE}-ar'\nstrip = '{_TRIPLE}-strip'\n"
        "[properties]\nneeds_exe_wrapper = true\nlongdouble_format = 'IEEE_DOUBLE_LE'\n"
        "[host_machine]\nsystem = 'linux'\ncpu_family = 'arm'\ncpu = 'armv7l'\nendian = 'little'\n"
    )
    # What `sysconfig` tells build tools about the Python that they build for.
    abi = f"cpython-{version.replace('.', '')}-{_TRIPLE}"
    settings = {
        **dict.fromkeys(("ABIFLAGS", "LIBPYTHON", "LIBDIR"), ""),
        "AR": f"{_TRIPLE}-ar",
        "ARFLAGS": "rcs",
        "CC": f"{_TRIPLE}-gcc",
        "CCSHARED": "-fPIC",
        "CFLAGS": "-DNDEBUG -fwrapv",
        "CXX": f"{_TRIPLE}-g++",
        "EXT_SUFFIX": f".{abi}.so",
        "INCLUDEPY": str(headers),
        "LDCXXSHARED": f"{_TRIPLE}-g++ -shared",
        "LDSHARED": f"{_TRIPLE}-gcc -shared",
        "Py_DEBUG": 0,
        "SHLIB_SUFFIX": ".so",
        "SOABI": abi,
    }
    (folder / "_sysconfigdata_armv7.py").write_text(f"build_time_vars = {settings!r}\n")
    return {
        "PATH": os.pathsep.join([str(folder), str(python.parent), os.environ["PATH"]]),
        "PYTHONPATH": str(folder),
        "_PYTHON_SYSCONFIGDATA_NAME": "_sysconfigdata_armv7",
        "_PYTHON_HOST_PLATFORM": "linux-armv7l",
        # pkg-config would name this machine's libraries.
        "PKG_CONFIG_LIBDIR": str(folder),
        "LIBUV_CONFIGURE_HOST": _TRIPLE,
    }
