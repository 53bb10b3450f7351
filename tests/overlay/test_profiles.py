"""Which profile `fpga-sim` simulates for a job."""

import pytest
from typer.testing import CliRunner

import ciphermill
from ciphermill._cli.integers import plain
from ciphermill._executor import run_on
from ciphermill_core.evaluator.backends import Backends
from ciphermill_core.evaluator.operations import OPERATIONS
from ciphermill_core.rlwe.named import named_params
from ciphermill_overlay.backend import SimulatedBackend
from ciphermill_service.jobs.admission import fingerprint


@pytest.mark.parametrize(
    ("listed", "configured", "params", "expected"),
    [
        ("", "", None, "narrow16"),
        ("", "", "heat", "narrow16"),
        ("", "", "seal-16384", "wide8"),
        ("", "", "seal-32768", "wide16"),
        ("", "narrow32", "seal-8192", "narrow32"),
        ("Wide16, narrow16", "", "heat", "wide16"),
        ("narrow32,narrow16", "", "seal-8192", "narrow32"),
    ],
)
def test_the_profile_of_a_job_that_names_none(listed, configured, params, expected, monkeypatch):
    monkeypatch.setenv("CIPHERMILL_SIM_PROFILES", listed)
    monkeypatch.setenv("CIPHERMILL_SIM_PROFILE", configured)
    assert SimulatedBackend.profile_for(params and named_params(params)) == expected


@pytest.mark.parametrize(
    ("listed", "configured", "cause"),
    [("narrow16,huge", "", "'huge' is no profile"), ("narrow16", "wide16", "leaves out")],
)
def test_a_wrong_list_is_named(listed, configured, cause, monkeypatch):
    monkeypatch.setenv("CIPHERMILL_SIM_PROFILES", listed)
    monkeypatch.setenv("CIPHERMILL_SIM_PROFILE", configured)
    state = Backends(["fpga-sim"], [], 1).states["fpga-sim"]
    assert not state.available
    assert cause in state.reason


def test_one_key_serves_each_profile_in_turn():
    narrow, wide = map(ciphermill.FvKeys.generate, ("overlay-4096", "seal-4096"))
    with ciphermill.Local("fpga-sim") as local:
        for keys, named, ran in (
            (narrow, None, "narrow16"),
            (narrow, "wide8", "wide8"),
            (wide, None, "wide8"),
        ):
            fv = local.fv(keys, profile=named)
            x = fv.input(keys.encrypt([3, 4]))
            assert list(keys.decrypt(fv.evaluate(x * x))) == [9, 16]
            metrics = local.last_job.metrics
            assert metrics.profile == ran
            assert 0 < metrics.host_s < metrics.compute_s
        # Warm, nearly all of the time is the simulator's.
        fv.evaluate(x * x)
        assert local.last_job.metrics.host_s < local.last_job.metrics.compute_s / 4
        with pytest.raises(ciphermill.JobError, match="narrow16 takes primes of up to 32 bits"):
            local.fv(wide, profile="narrow16").evaluate(x * x)


def test_refusals_in_process(monkeypatch):
    monkeypatch.setenv("CIPHERMILL_SIM_PROFILES", "narrow16")
    local = ciphermill.Local()
    for attempt, cause in (
        (lambda: ciphermill.Local(profile="narrow16"), "only fpga-sim"),
        (lambda: ciphermill.Local("fpga-sim", profile="wide16"), "'wide16' is not among"),
        (lambda: local.multiply_integers(2, 3, profile="narrow16"), "backend is auto"),
        (lambda: local.multiply_integers(2, 3, backend="fpga-sim", profile="wide16"), "not among"),
    ):
        with pytest.raises(ciphermill.InvalidInputError, match=cause):
            attempt()


def test_the_command_line_passes_the_profile_on(tmp_path):
    (a := tmp_path / "a").write_bytes(b"\x02")
    flags = ["--local", "--out", str(tmp_path / "b"), "--backend", "fpga-sim", "--profile", "huge"]
    assert "'huge' is not among" in str(
        CliRunner().invoke(plain, [str(a), str(a), *flags]).exception
    )


def test_a_request_with_no_profile_is_as_it_was_released():
    assert run_on("fpga-sim", None) == {"backend": "fpga-sim"}
    fields = {"op": "int.multiply", "a": "x", "b": "y", "backend": "fpga-sim"}
    parse = OPERATIONS["int.multiply"].request_type.model_validate
    unset, null, named = (
        fingerprint([parse(fields | more)], batch=False)
        for more in ({}, {"profile": None}, {"profile": "wide16"})
    )
    assert unset == null == "fdf420411caca01abda7690b929fa64a" != named
