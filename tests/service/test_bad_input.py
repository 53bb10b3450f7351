"""Each way to get a job wrong gets a problem document that names the cause."""

import codecs
import json
import struct

import pytest
import seal
import zstandard

from tests.service.work import cnt_keys, problem, run_batch, stored_files
from tests.support.seal import session

GOOD = session().encrypt([1, 2, 3])


def ckks_ciphertext():
    parms = seal.EncryptionParameters(seal.scheme_type.ckks)
    parms.set_poly_modulus_degree(4096)
    parms.set_coeff_modulus(seal.CoeffModulus.BFVDefault(4096))
    context = seal.SEALContext(parms)
    encryptor = seal.Encryptor(context, seal.KeyGenerator(context).create_public_key())
    return encryptor.encrypt(seal.CKKSEncoder(context).encode(1.5, 2.0**30)).to_string()


def zstd_object(body):
    packed = zstandard.compress(body)
    return GOOD[:5] + bytes([2, 0, 0]) + struct.pack("<Q", 16 + len(packed)) + packed


FILES = {
    "truncated": lambda: GOOD[:-100],
    "text-mangled": lambda: GOOD.decode("latin-1").encode(),
    "trailing-data": lambda: GOOD + GOOD,
    "length-mismatch": lambda: GOOD[:105] + struct.pack("<Q", 2**40) + GOOD[113:],
    "expands-too-far": lambda: zstd_object(GOOD[16:] + bytes(65 << 20)),
    "wrong-kind": lambda: session().relin_bytes,
}


@pytest.mark.parametrize("code", FILES)
def test_a_bad_file_is_refused_at_upload_if_its_kind_is_given_and_else_by_the_job(
    service, fv, code
):
    data, status = FILES[code](), 413 if code == "expands-too-far" else 422
    checked = service.http.post("/v1/objects", content=data, params={"kind": "ciphertext"})
    problem(checked, status, code)

    bad = service.upload(data)
    response = service.http.post("/v1/jobs", json=fv.request(pairs=[[fv.a, fv.b], [fv.a, bad]]))
    document = problem(response, status, code)
    assert (document["field"], document["object"]) == ("pairs[1][1]", bad)
    assert service.download(bad) == data
    fv.check(service.run(fv.request()))


def test_a_ciphertext_of_another_scheme(service, fv):
    other = service.upload(ckks_ciphertext())
    response = service.http.post("/v1/jobs", json=fv.request(pairs=[[fv.a, other]]))
    assert problem(response, 422, "wrong-scheme")["field"] == "pairs[0][1]"


def test_a_key_made_for_other_parameters(service, fv):
    other = service.upload(session(4096, (30, 30, 30)).relin_bytes)
    response = service.http.post("/v1/jobs", json=fv.request(relin_keys=other))
    assert problem(response, 422, "params-mismatch")["field"] == "relin_keys"


def test_a_secret_key_is_never_kept(service):
    before = stored_files(service)
    for secret in (session().secret_bytes, cnt_keys()[1]):
        problem(service.http.post("/v1/objects", content=secret), 422, "secret-key")
    assert not stored_files(service) - before
    assert not stored_files(service, "staging")


def test_an_unknown_id(service, fv):
    response = service.http.post("/v1/jobs", json=fv.request(params="obj_unknown"))
    assert problem(response, 422, "unknown-object")["field"] == "params"
    for path in ("objects/obj_x", "jobs/job_x", "jobs/%00", "batches/x", "jobs/x/events", "what"):
        problem(service.http.get(f"/v1/{path}"), 404, "not-found")
    problem(service.http.post("/v1/jobs/job_x/cancel"), 404, "not-found")
    problem(service.http.put("/v1/jobs"), 405, "method-not-allowed")


def test_a_fault_found_late_fails_only_its_own_job_of_those_that_ran_together(service, fv):
    bad = service.upload(GOOD[:113] + struct.pack("<Q", 2**63) + GOOD[121:])
    first, failed, last = run_batch(
        service, [fv.request(), fv.request(pairs=[[bad, fv.b]]), fv.request()]
    )
    assert (failed["status"], failed["outputs"]) == ("failed", [])
    assert (failed["error"]["code"], failed["error"]["object"]) == ("out-of-range", bad)
    fv.check(first), fv.check(last)


@pytest.mark.parametrize(
    ("changes", "field"),
    [
        ({"op": "fv.divide"}, None),
        ({"backend": "gpu"}, "backend"),
        ({"pairs": []}, "pairs"),
        ({"pairs": [["a"]]}, "pairs[0][1]"),
        ({"relin_key": "a"}, "relin_key"),
        ({"expires_in": True}, "expires_in"),
        ({"format": {"version": "9"}}, "format.version"),
        (dict.fromkeys(map(str, range(5000))), None),
    ],
)
def test_a_wrong_field_is_named(service, fv, changes, field):
    response = service.http.post("/v1/jobs", json=fv.request(**changes))
    assert problem(response, 422, "invalid-request").get("field") == field


@pytest.mark.parametrize(
    "body", [b"", b"{", b"[" * 100_000, "{}".encode("utf-16"), b'{"op":"\xff"}']
)
def test_a_body_that_is_not_json(service, body):
    problem(service.http.post("/v1/jobs", content=body), 400, "invalid-json")


def test_json_as_an_editor_saves_it_is_read(service, fv):
    text = json.dumps(fv.request(), indent=2).replace("\n", "\r\n") + "\r\n\r\n"
    fv.check(
        service.wait(service.http.post("/v1/jobs", content=codecs.BOM_UTF8 + text.encode()).json())
    )
