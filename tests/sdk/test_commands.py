"""The command line, against the real service."""

import json
import shlex

import pytest
from typer.testing import CliRunner

from ciphermill_service.cli import app


@pytest.fixture
def run(url, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(line, code=0, warnings=False):
        result = CliRunner().invoke(app, shlex.split(line), env={"CIPHERMILL_URL": url})
        assert result.exit_code == code, result.output
        assert isinstance(result.exception, SystemExit | None), result.exception
        if "--json" in line:
            return json.loads(result.stdout)
        return result.stderr if code or warnings else result.stdout

    return run


@pytest.fixture
def encrypted(run):
    run("keygen --scheme fv --params seal-4096 --out keys --rotations 1")
    run("encrypt --keys keys --out a 1,2,3")
    run("encrypt --keys keys --out b -- '-4 5 6'")


def test_a_product_from_files(run, encrypted):
    job = run("fv multiply a b --keys keys --out c --json")
    assert (job["status"], job["files"]) == ("succeeded", ["c"])
    assert run("decrypt --keys keys --signed c") == "-4,10,18\n"
    run("fv multiply a a b b --params keys/params.bin --relin-keys keys/relin.key --out many")
    assert run("decrypt --keys keys many/0.bin many/1.bin --slots 2 --json") == [[1, 4], [16, 25]]
    assert run("check-keys --keys keys --json") == {"ok": True}


def test_coefficients_and_galois_elements_need_no_slots(run, tmp_path):
    run("keygen --scheme fv --params seal-4096 --t 100 --out keys --galois-elements 4097")
    run("encrypt --keys keys --out a --coefficients 1,2,3")
    step = {"out": "y", "op": "apply_galois", "args": ["x"], "element": 4097}
    (tmp_path / "flip.json").write_text(json.dumps({"circuit": [step], "outputs": ["y"]}))
    run("fv evaluate flip.json x=a --keys keys --out b --local")
    assert run("decrypt --keys keys --coefficients --signed b") == "1,-2,3\n"
    run("keygen --scheme ckks --params ckks-4096 --out real")
    assert "FV and BGV only" in run("encrypt --keys real --out c --coefficients 1", 1)


def test_local_needs_no_service(run, encrypted, tmp_path):
    nowhere = "--local --url http://127.0.0.1:1"
    job = run(f"fv multiply a b --keys keys --out c --json {nowhere}")
    assert (job["metrics"]["backend"], job["files"]) == ("native", ["c"])
    assert run("decrypt --keys keys --signed c") == "-4,10,18\n"
    circuit = {"circuit": [{"out": "y", "op": "negate", "args": ["x"]}], "outputs": ["y", "x"]}
    (tmp_path / "circuit.json").write_text(json.dumps(circuit))
    run(f"fv evaluate circuit.json x=a --keys keys --out both {nowhere}")
    assert run("decrypt --keys keys --signed both/0.bin") == "-1,-2,-3\n"
    run("keygen --scheme cnt --params toy --out cnt")
    run(f"cnt encrypt 10 --keys cnt --out bits {nowhere}")
    assert run("decrypt --keys cnt bits/0.bin bits/1.bin --json") == [1, 0]
    assert "needs --out" in run(f"fv multiply a b --keys keys {nowhere}", 1)


def test_results_stay_stored_and_feed_the_next_command(run, encrypted):
    [square] = run("fv multiply a a --keys keys --json")["outputs"]
    assert run(f"objects info {square} --json")["kind"] == "ciphertext"
    assert square in run("objects list")
    run(f"objects download {square} c")
    assert run("decrypt --keys keys c") == "1,4,9\n"
    run(f"objects delete {square}")
    assert run(f"objects info {square} --json", 1)["error"]["code"] == "not-found"


def test_a_circuit_from_a_file_as_windows_saves_it(run, encrypted, tmp_path):
    steps = [
        {"out": "y", "op": "multiply_plain", "args": ["x", [10, 10, 10]]},
        {"out": "z", "op": "rotate_rows", "args": ["y"], "steps": 1},
    ]
    text = json.dumps({"circuit": steps, "outputs": ["z"]}, indent=1)
    (tmp_path / "circuit.json").write_text(text, "utf-8-sig", newline="\r\n")
    run("fv evaluate circuit.json x=a --keys keys --out c")
    assert run("decrypt --keys keys --slots 3 c") == "20,30,0\n"
    (tmp_path / "and.txt").write_text("1 3\n2 1 1\n1 1\n2 1 0 1 2 AND\n")
    run("fv evaluate and.txt a a --keys keys --out c")
    assert run("decrypt --keys keys c") == "1,4,9\n"


def test_a_comment_above_json_is_not_taken_for_bristol_fashion(run, encrypted, tmp_path):
    (tmp_path / "circuit.json").write_text('// x + 1\n{"circuit": [], "outputs": ["x"]}')
    assert "no comments (line 1" in run("fv evaluate circuit.json x=a --keys keys --out c", 1)


def test_a_value_past_t_is_encrypted_with_a_warning(run, encrypted):
    assert run("encrypt --keys keys --out c -- -32768,65536", warnings=True) == ""
    assert "70000 is outside" in run("encrypt --keys keys --out c 70000", warnings=True)
    assert run("decrypt --keys keys c") == "4463\n"


def test_a_constant_past_t_in_a_circuit_warns(run, encrypted, tmp_path):
    for constant, warned in (([1, 70000], True), (-32769, True), ([-32768, 65536], False)):
        step = {"out": "y", "op": "add_plain", "args": ["x", constant]}
        (tmp_path / "add.json").write_text(json.dumps({"circuit": [step], "outputs": ["y"]}))
        said = run("fv evaluate add.json x=a --keys keys --out c", warnings=True)
        assert ("warning: step 'y' (add_plain): " in said and "is outside" in said) == warned


def test_a_batchs_warnings_are_shown(run, encrypted, tmp_path):
    params, x = run("objects upload keys/params.bin a").split()
    steps = [{"out": "y", "op": "add_plain", "args": ["x", 70000]}]
    job = {"op": "fv.evaluate", "params": params, "inputs": {"x": x}, "circuit": steps}
    (tmp_path / "job").write_text(json.dumps(job | {"outputs": ["y"]}))
    assert "70000 is outside" in run("jobs submit job", warnings=True)
    [last] = run("jobs list --limit 1 --json")
    assert "70000 is outside" in run(f"jobs get {last['id']}", warnings=True)


def test_integers_are_raw_bytes_unless_they_are_said_to_be_decimal(run, tmp_path):
    for name, contents in {"a": b"6\n", "b": b"7\n", "m": b"40", "raw": b"\6"}.items():
        (tmp_path / name).write_bytes(contents)
    warned = run("int multiply a b --out c --local", warnings=True)
    assert warned.count("is all digits, but is read as raw bytes; give --decimal") == 2
    assert int.from_bytes((tmp_path / "c").read_bytes(), "little") == 0x0A36 * 0x0A37
    assert run("int multiply raw raw --out c --local", warnings=True) == ""
    for options, product in {"": b"42\n", "--modulus m --local": b"2\n"}.items():
        assert run(f"int multiply a b --decimal --out c {options}", warnings=True) == ""
        assert (tmp_path / "c").read_bytes() == product
    assert "is an id" in run("int multiply a obj_1 --decimal", 1)


def test_jobs_from_json_lines(run, tmp_path):
    for name, coefficients in {"a": [1, 4, 3, 1], "b": [0, 4, 1, 2], "f": [1, 0, 0, 0, 1]}.items():
        (tmp_path / name).write_text(json.dumps(coefficients))
    run("poly multiply a b --f f --q 5 --out c")
    assert json.loads((tmp_path / "c").read_text()) == ["0", "2", "0", "3"]

    ids = dict(zip("abf", run("objects upload a b f").split(), strict=True))
    lines = [json.dumps({"op": "poly.multiply", "q": q, **ids}) for q in ("5", "7")]
    (tmp_path / "jobs").write_text("\r\n\r\n".join(lines) + "\n")
    assert [job["status"] for job in run("jobs submit jobs --json")] == ["succeeded"] * 2
    first, _ = run("jobs submit jobs --detach --json")
    run(f"jobs wait {first['id']} --out d")
    assert (tmp_path / "d").read_bytes() == (tmp_path / "c").read_bytes()
    assert "succeeded" in run(f"jobs cancel {first['id']}")
    assert run(f"jobs get {first['id']} --json")["id"] in run("jobs list --op poly.multiply")


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("keygen --scheme fv --params seal-4096 --out keys", "never overwritten"),
        ("keygen --scheme fv --params big --out new", "seal-8192"),
        ("keygen --scheme cnt --params seal-4096 --out new", "toy"),
        ("keygen --scheme fv --params seal-4096 --out new --galois-elements 2", "not an odd"),
        ("keygen --scheme cnt --params toy --out new --galois-elements 3", "--galois-elements is"),
        ("keygen --scheme ckks --params ckks-4096 --out new --prime-bits 30,70", "bits, not 70"),
        ("encrypt --keys keys --out c 1.5", "'1.5' is not an integer"),
        ("encrypt --keys keys --out c 5,,7", "value 2 is empty"),
        ("encrypt --keys keys --out c ''", "no values"),
        ("encrypt --keys keys --out none/c 1", "No such file"),
        ("decrypt --keys none a", "No such file"),
        ("objects upload keys/secret.key", "secret key"),
        ("fv multiply a --keys keys", "do not pair up"),
        ("fv multiply a keys/relin.key --keys keys", "expected a ciphertext"),
        ("fv multiply a b", "--keys"),
        ("fv multiply a b --keys keys --backend fpga", "fpga"),
        ("jobs submit a", "not UTF-8"),
        ("decrypt --keys keys '\x1b[2Jname'", r"\x1b[2Jname"),
    ],
)
def test_a_mistake_gets_one_line_that_names_it(run, encrypted, line, words):
    message = run(line, 1)
    assert words in message
    assert message.startswith("error: ")
    assert message.count("\n") == 1


def test_the_doctor_says_what_works_and_how_to_get_the_rest(run):
    report = run("doctor --json")
    backends = {backend["name"]: backend for backend in report["backends"]}
    assert [name for name, b in backends.items() if not b["available"]] == ["fpga"]
    assert backends["fpga"]["reason"]
    assert "native" in report["service"]["backends"]
    assert "native" in run("backends")
