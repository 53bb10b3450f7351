"""Loaded by schemathesis. It puts real ids in some requests, so that they get past a look-up."""

import json
import os
import zlib

import httpx
import schemathesis

from ciphermill_service.ids import well_formed

IDS, JOBS = json.loads(os.environ["FUZZ_OBJECTS_AND_JOBS"])
_FITTING = {
    "params": "fv_params",
    "relin_keys": "fv_relin_keys",
    "galois_keys": "fv_galois_keys",
    "pairs": "fv_ciphertext",
    "inputs": "fv_ciphertext",
    "public_key": "cnt_public_key",
    "circuit": "bristol",
    **dict.fromkeys(("a", "b", "f", "modulus", "ids", "object_id"), "poly"),
    "job_id": "job",
    "batch_id": "batch",
}

schemathesis.serializer.alias("application/vnd.ciphermill.frames", "application/octet-stream")
schemathesis.serializer.alias(["application/jsonl", "application/x-ndjson"], "text/plain")


@schemathesis.hook
def before_call(context, case, kwargs):
    if case.method != "DELETE" and not case.path.endswith("/delete"):
        case.path_parameters = _with_real_ids(case.path_parameters)
        case.body = _nearly_valid(_with_real_ids(case.body))


@schemathesis.hook
def after_call(context, case, response):
    """A benchmark would take every core for minutes."""
    if (case.path, response.status_code) == ("/v1/benchmarks", 202):
        key = {"Authorization": response.request.headers["Authorization"]}
        cancel = f"{response.request.url.partition('?')[0]}/{response.json()['id']}/cancel"
        httpx.post(cancel, headers=key, timeout=120, trust_env=False).raise_for_status()


def _nearly_valid(body):
    """Half the generated jobs give one field to a valid job, since few are valid as they come."""
    choice = zlib.crc32(ascii(body).encode())
    if not isinstance(body, dict) or choice % 2:
        return body
    if not (jobs := [job for job in JOBS if job["op"] == body.get("op")]):
        return body
    field = list(body)[choice // 2 % len(body)]
    return jobs[choice // 64 % len(jobs)] | {field: body[field]}


def _with_real_ids(value, field=None):
    """Of the well-formed ids in a field, most become a fitting object's and some any object's."""
    if isinstance(value, list):
        return [_with_real_ids(each, field) for each in value]
    if isinstance(value, dict):
        return {k: _with_real_ids(v, field if field == "inputs" else k) for k, v in value.items()}
    if field in _FITTING and isinstance(value, str) and well_formed(value):
        choice = zlib.crc32(f"{field}{value}".encode())
        if choice % 16 > 1:
            return IDS[_FITTING[field]]
        if choice % 16:
            return list(IDS.values())[choice // 16 % len(IDS)]
    return value
