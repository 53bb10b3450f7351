"""A short seeded run of every fuzz target, and the inputs that once broke one."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from ciphermill_core import uploads
from ciphermill_core.errors import BadInputError
from tests.fuzz import samples, targets

ODD = samples.fv_objects(samples.ODD_RING)


def test_every_target_passes_a_seeded_run(tmp_path):
    run = subprocess.run(
        [sys.executable, "-m", "tests.fuzz", "--runs=3000", "--seed=1", f"--out={tmp_path}"],
        cwd=Path(__file__).parents[2],
        env=os.environ | {"PYTHONHASHSEED": "0"},
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0, run.stdout + run.stderr[-2000:]
    assert run.stdout.count(": passed") == len(targets.TARGETS)


@pytest.mark.parametrize("job", samples.JOB_TEXTS)
def test_the_seed_jobs_are_not_refused(job):
    targets.admit_and_run(job)


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("kind", "fv.x"),
        ("kind", "x.params"),
        ("kind", "fv.\0"),
        ("params", "\ud800"),
        ("params", "0" * 5000),
        ("format_version", "\ud800"),
    ],
    ids=lambda value: ascii(value[:12]),
)
def test_odd_metadata_stays_out_of_the_summary(field, value):
    header, payload = samples.split_safetensors(ODD["ciphertext"])
    header["__metadata__"][field] = value
    data = samples.safetensors(header, payload)
    summary = uploads.summarize(data, None)
    assert (summary.kind, summary.params, summary.problem_code) == (None, None, "malformed-object")
    assert summary.problem.isascii()
    with pytest.raises(BadInputError):
        uploads.summarize(data, "ciphertext")


def test_a_three_part_ciphertext_in_an_odd_ring_is_relinearised_before_a_product():
    assert uploads.summarize(ODD["three_parts"], None).parts == 3
    targets.admit_and_run(json.dumps(samples.JOBS[2] | {"inputs": ["odd_three_parts"] * 2}))
