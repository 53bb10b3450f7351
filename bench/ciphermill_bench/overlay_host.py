"""What the overlay leaves to its host: `python -m ciphermill_bench.overlay_host`.

The host's times are measured on this machine. The device's are projected from simulated cycles.
"""

import argparse
import statistics
import time

import numpy as np

import ciphermill
from ciphermill_core import allocator
from ciphermill_core.rlwe.named import named_params
from ciphermill_overlay.profiles import PROFILES
from ciphermill_overlay.programs.fv import FvProgram

_SHARE_TARGET, _WRITING_TARGET_S = 0.03, 4
# The first run writes and checks the routines, and the next few still allocate buffers.
_COLD_RUNS = 4


def dot_product(profile: str, runs: int) -> None:
    """A product of two full vectors and then the sum of its slots, as one job."""
    params = named_params("seal-4096")
    keys = ciphermill.FvKeys.generate("seal-4096", rotations="all")
    a, b = np.random.default_rng(0).integers(0, 3, (2, params.n)).tolist()
    expected = sum(x * y for x, y in zip(a, b, strict=True))
    hosts = []
    with ciphermill.Local("fpga-sim", profile=profile) as local:
        session = local.fv(keys)
        for _ in range(_COLD_RUNS + runs):
            x, y = (session.input(keys.encrypt(values)) for values in (a, b))
            if keys.decrypt(session.evaluate((x * y).sum()))[0] != expected:
                raise SystemExit("the dot product is wrong")
            metrics = local.last_job and local.last_job.metrics
            assert metrics
            assert metrics.host_s
            assert metrics.cycles
            hosts.append(metrics.host_s)
            cycles = metrics.cycles
    warm, mhz = hosts[_COLD_RUNS:], PROFILES[profile].clock_mhz
    host, device = statistics.median(warm), cycles / mhz / 1e6
    print(
        f"Dot product at seal-4096 on {profile}: {cycles:,} simulated cycles, or "
        f"{1e3 * device:.1f} ms projected at {mhz} MHz. The host takes {1e3 * host:.2f} ms "
        f"({1e3 * min(warm):.2f} to {1e3 * max(warm):.2f} in {runs} runs), a share of "
        f"{host / (host + device):.1%}. The target is {_SHARE_TARGET:.0%}."
    )


def writing(profile: str) -> None:
    params, start = named_params("hepcloud"), time.process_time()
    program = FvProgram(PROFILES[profile], params, params.top_level)
    routine = program.multiply(adds=False, relinearizes=True, t=params.t)
    seconds = time.process_time() - start
    print(
        f"Writing hepcloud's product for {profile}: "
        f"{sum(launch.length for launch in routine.launches):,} instructions in {seconds:.1f} s. "
        f"The target is {_WRITING_TARGET_S} s."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["dot-product", "writing"])
    parser.add_argument("--profile", choices=list(PROFILES))
    parser.add_argument("--runs", type=int, default=5)
    options = parser.parse_args()
    # As in a worker.
    allocator.keep_freed_memory()
    if options.only != "writing":
        dot_product(options.profile or "wide8", options.runs)
    if options.only != "dot-product":
        writing(options.profile or "narrow32")


if __name__ == "__main__":
    main()
