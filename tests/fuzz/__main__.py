"""Runs fuzz targets under atheris, each in a process of its own: `python -m tests.fuzz --help`."""

import argparse
import os
import random
import re
import sys
import tempfile
from contextlib import suppress
from multiprocessing import get_context
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["ciphermill_core", "ciphermill_service"]):
    from tests.fuzz.targets import TARGETS


def fuzz(target, flags, folder):
    def check(data):
        try:
            target.check(data)
        except BaseException:
            (folder / "failing-input").write_bytes(data)
            raise

    def mutate(data, max_size, seed):
        rng = random.Random(seed)
        with suppress(ValueError, RecursionError):
            return rng.choice(target.mutators)(data, rng)[:max_size]
        return atheris.Mutate(data, max_size)

    with (folder / "log").open("w") as log:
        os.dup2(log.fileno(), 1)
        os.dup2(log.fileno(), 2)
    atheris.Setup([sys.argv[0], *flags], check, custom_mutator=mutate)
    atheris.Fuzz()


def run(name, options):
    """Whether the target passed. Its corpus and any input that fails it are kept."""
    target, folder = TARGETS[name], options.out / name
    (folder / "corpus").mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(target.seeds):
        (folder / "corpus" / f"seed-{number}").write_bytes(seed)
    flags = [
        str(folder / "corpus"),
        f"-runs={options.runs // target.cost}" if options.runs else "-runs=-1",
        f"-max_total_time={0 if options.runs else options.seconds}",
        f"-max_len={max(4096, *map(len, target.seeds)) + 8192}",
        f"-seed={options.seed}",
        f"-artifact_prefix={folder}/",
        *("-timeout=60", "-rss_limit_mb=1024", "-reload=0"),
    ]
    process = get_context("fork").Process(target=fuzz, args=(target, flags, folder))
    process.start()
    process.join()
    output = (folder / "log").read_text(errors="replace")
    done = re.search(r"#(\d+)\s+DONE\s+cov: (\d+)", output)
    if process.exitcode or not done:
        print(f"{name}: FAILED on an input in {folder}\n{output[-3000:]}", flush=True)
        return False
    print(f"{name}: passed {int(done[1]):,} inputs, which reached {done[2]} edges", flush=True)
    return True


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.fuzz")
    parser.add_argument("targets", nargs="*", help=f"by default all: {', '.join(TARGETS)}")
    parser.add_argument("--seconds", type=int, default=60, help="for each target")
    parser.add_argument("--runs", type=int, help="instead of --seconds; fewer for slow targets")
    parser.add_argument("--seed", type=int, default=random.randrange(1, 1 << 31))
    parser.add_argument("--out", type=Path, default=Path("build/fuzz"))
    options = parser.parse_args()
    print(f"seed {options.seed}", flush=True)
    with tempfile.TemporaryDirectory() as tempfile.tempdir:
        passed = [run(name, options) for name in options.targets or TARGETS]
    sys.exit(not all(passed))


main()
