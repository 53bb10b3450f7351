"""The machine that a run took place on. Nothing here names it."""

import platform
from importlib.metadata import version

import cpuinfo
import psutil

from ciphermill_bench.report import Host


def describe_host() -> Host:
    return Host(
        load=psutil.getloadavg()[0],
        processor=cpuinfo.get_cpu_info().get("brand_raw") or platform.machine(),
        cores=psutil.cpu_count() or 1,
        memory_bytes=psutil.virtual_memory().total,
        system=f"{platform.system()} {platform.machine()}",
    )


def own_versions() -> dict[str, str]:
    return {
        "ciphermill": version("ciphermill"),
        "Python": platform.python_version(),
        "numpy": version("numpy"),
    }
