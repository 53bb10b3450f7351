"""Files from each version of SEAL, in each compression, seeded or not, there and back."""

import base64
import json
import subprocess
from pathlib import Path

import pytest

import ciphermill
from ciphermill_core.control import Control
from ciphermill_core.errors import BadInputError
from ciphermill_core.rlwe import formats, slots
from ciphermill_core.rlwe.named import named_params
from ciphermill_core.seal.container import COMPRESSIONS, Flavour
from ciphermill_core.uploads import summarize
from tests.support.backends import backend


class NodeSeal:
    def __init__(self, version, process):
        self.version, self.process = version, process
        self.saved = json.loads(process.stdout.readline())

    def decrypt(self, pieces):
        print(base64.b64encode(b"".join(pieces)).decode(), file=self.process.stdin, flush=True)
        return json.loads(self.process.stdout.readline())


def started(version, scheme):
    command = ["node", Path(__file__).parent / "node/session.cjs", version, scheme]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as run:
        yield NodeSeal(version, run)


@pytest.fixture(scope="module", params=["3.6", "3.7", "4.0", "4.1"])
def node(request):
    yield from started(request.param, "bfv")


@pytest.fixture(params=["ckks 3.6", "ckks 3.7", "ckks 4.0", "ckks 4.1", "bgv 4.0", "bgv 4.1"])
def other_scheme(request):
    scheme, version = request.param.split()
    for node in started(version, scheme):
        yield scheme, node


@pytest.mark.parametrize("compression", COMPRESSIONS)
@pytest.mark.parametrize("keys", ["relin_keys", "seeded_relin_keys"])
def test_the_same_version_decrypts_the_product(node, compression, keys):
    saved = {name: text.encode() for name, text in node.saved[compression].items()}
    major, minor, mode = base64.b64decode(saved[keys])[3:6]
    assert (f"{major}.{minor}", COMPRESSIONS[mode]) == (node.version, compression)

    params = formats.load_params(saved["params"])
    assert params == named_params("seal-4096")
    engine = backend("native").fv(params)
    key = engine.load_key(formats.load_relin_key(saved[keys], params))
    a = formats.load_ciphertext(saved["ciphertext"], params)
    b = formats.load_ciphertext(base64.b64decode(saved["seeded_ciphertext"]), params)
    [product] = engine.multiply([[(a, b)]], key, Control())

    for flavour in (Flavour(), Flavour(node.version, compression)):
        assert node.decrypt(formats.save_ciphertext(product, params, flavour)) == [1, 4, 9, 16, 0]
    plain = formats.load_plaintext(saved["plaintext"], params)
    assert slots.decode(params, plain)[:5].tolist() == [1, 2, 3, 4, 0]


@pytest.mark.parametrize("compression", COMPRESSIONS)
def test_uploads_are_recognised(node, compression):
    for name, text in node.saved[compression].items():
        for data in (text.encode(), base64.b64decode(text)):
            if name == "secret_key":
                with pytest.raises(BadInputError, match="secret key"):
                    summarize(data, None)
            else:
                assert summarize(data, None).kind == name.removeprefix("seeded_")


def test_ckks_and_bgv_come_back_to_the_version_that_they_came_from(other_scheme):
    scheme, node = other_scheme
    for compression, keys in zip(COMPRESSIONS, ["", "seeded_", "seeded_"], strict=True):
        saved = node.saved[compression]
        session = getattr(ciphermill.Local(threads=1), scheme)(
            saved["params"], saved[f"{keys}relin_keys"]
        )
        a, b = session.input(saved["ciphertext"]), session.input(saved["seeded_ciphertext"])
        result = session.evaluate(a * b + session.plain(saved["plaintext"]))
        assert node.decrypt([result]) == pytest.approx([2, 6, 12, 20, 0], abs=1e-3)
        if scheme == "bgv":
            # SEAL 4.0 alone keeps BGV as coefficients, which a flag after the id says.
            theirs = base64.b64decode(node.saved["none"]["ciphertext"])
            assert (result[3:5], result[48]) == (theirs[3:5], theirs[48])
            assert result[48] == (node.version != "4.0")
            assert node.decrypt([session.evaluate(a.mod_switch_to(1) + b)]) == [2, 4, 6, 8, 0]
        with pytest.raises(BadInputError, match="secret key"):
            summarize(saved["secret_key"].encode(), None)
