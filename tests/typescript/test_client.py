"""Builds the TypeScript client, and runs it in Node and in Chromium against the real service."""

import base64
import os
import re
import subprocess
import tarfile
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
import tenseal

from ciphermill import IntegerKeys
from ciphermill_core.errors import BadInputError
from ciphermill_core.secrecy import refuse_secrets
from tests.support.browser import chromium
from tests.support.seal import session
from tests.support.service import Service

ROOT = Path(__file__).parents[2]
CLIENT = ROOT / "clients/typescript"
ESBUILD = CLIENT / "node_modules/.bin/esbuild"
API_KEY = "a-key-for-the-typescript-tests"


def run(*command, cwd, **variables):
    done = subprocess.run(
        command, cwd=cwd, env=os.environ | variables, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """A user's project with the packed client in it, and the tests compiled against that."""
    folder = tmp_path_factory.mktemp("project")
    run("npm", "pack", "--pack-destination", folder, cwd=CLIENT)
    with tarfile.open(next(folder.glob("*.tgz"))) as packed:
        packed.extractall(folder, filter="data")
    modules = folder / "node_modules"
    modules.mkdir()
    (folder / "package").rename(modules / "ciphermill")
    for name in ("@noble", "fflate", "fzstd", "node-seal"):
        (modules / name).symlink_to(CLIENT / "node_modules" / name)
    (folder / "package.json").write_text('{"type": "module"}')
    run(ESBUILD, *CLIENT.glob("test/*.ts"), f"--outdir={folder}", cwd=folder)
    return folder


@pytest.fixture(scope="module")
def site(project):
    """The project's files, from another origin than the service's."""
    files = partial(SimpleHTTPRequestHandler, directory=project)
    with ThreadingHTTPServer(("127.0.0.1", 0), files) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture(scope="module")
def service(tmp_path_factory, site):
    settings = {"api_key": API_KEY, "allowed_origins": site, "max_batch_jobs": 200, "threads": 1}
    with Service(tmp_path_factory.mktemp("service"), **settings) as service:
        yield service


def run_node(project, *arguments, service=None, **variables):
    if service:
        variables |= {"CIPHERMILL_URL": service.url, "CIPHERMILL_API_KEY": API_KEY}
    return run("node", *arguments, cwd=project, **variables)


def test_in_node_against_the_service(project, service):
    run_node(project, "service.test.js", service=service)


def test_bgv_and_ckks(project, service):
    run_node(project, "schemes.test.js", service=service)


def test_retries_and_timeouts(project):
    run_node(project, "transport.test.js")


@pytest.mark.filterwarnings("ignore::ciphermill.CiphermillWarning")
def test_secret_keys_are_refused_as_the_service_refuses_them(project, tmp_path):
    IntegerKeys.generate("cnt", "toy").save(tmp_path / "cnt")
    context = tenseal.context(tenseal.SCHEME_TYPE.BFV, 4096, 65537, n_threads=1)
    secret = session().secret_bytes
    samples = {
        "secret-cnt": (tmp_path / "cnt/secret.key").read_bytes(),
        "secret-seal-cut-off": secret[:200],
        "secret-seal-after-keys": session().relin_bytes + secret,
        "secret-tenseal": context.serialize(save_secret_key=True),
        "public-cnt": (tmp_path / "cnt/public.key").read_bytes(),
        "public-tenseal": context.serialize(),
        "public-tenseal-vector": tenseal.bfv_vector(context, [1, 2]).serialize(),
        "public-galois-keys": session().galois_keys([1]).to_string(),
        "public-empty": b"",
        "public-magic-alone": secret[:3],
        "public-not-zstd": secret[:5] + b"\x02" + secret[6:200],
        "public-not-zlib": secret[:5] + b"\x01" + secret[6:200],
        "public-not-base64": b"XqEQ*",
    }
    for name in ("secret-cnt", "secret-seal-cut-off", "secret-tenseal", "public-tenseal-vector"):
        data = samples[name]
        samples[f"{name}-in-base64"] = base64.encodebytes(data)
        samples[f"{name}-in-url-safe-base64"] = base64.urlsafe_b64encode(data).rstrip(b"=")
        samples[f"{name}-in-hexadecimal"] = data.hex().encode()
        samples[f"{name}-in-an-array"] = str(list(data)).encode()
    (folder := tmp_path / "samples").mkdir()
    for name, data in samples.items():
        (folder / name).write_bytes(data)
        if name.startswith("secret-"):
            with pytest.raises(BadInputError):
                refuse_secrets(data)
        else:
            refuse_secrets(data)
    run_node(project, "secrecy.test.js", SAMPLES=str(folder))


def test_in_a_browser_from_another_origin(project, site, service):
    bundle = ("--bundle", "--global-name=app", "--outfile=bundle.js")
    run(ESBUILD, "page.js", *bundle, "--alias:node-seal=node-seal/throws_wasm_web_es", cwd=project)
    (project / "index.html").write_text('<!doctype html><script src="bundle.js"></script>')
    with chromium() as browser:
        page = browser.new_page()
        page.goto(site)
        given = [service.url, API_KEY, [1, 2, 3, 65536], [4, 5, 6, 2]]
        result = page.evaluate("given => app.multiply(...given)", given)
        assert result["products"] == [[4, 10, 18, 65535]]
        assert result["secret"][:2] == ["InvalidInputError", "secret-key"]

        connect = partial(page.evaluate, "given => app.connect(...given)")
        assert connect([service.url, "wrong"])[:2] == ["AuthenticationError", "unauthorized"]

        page.goto(site.replace("127.0.0.1", "localhost"))
        assert "CIPHERMILL_ALLOWED_ORIGINS" in connect([service.url, API_KEY])[2]


def test_the_manual_prints_what_it_says(project, service):
    manual = (ROOT / "docs/typescript.md").read_text()
    script = "".join(re.findall(r"^```js\n(.*?)^```", manual, re.DOTALL | re.MULTILINE))
    (project / "manual.js").write_text(script)
    promised = re.findall(r"console\.log\(.*\); // (.*)", script)
    assert promised
    assert run_node(project, "manual.js", service=service).splitlines() == promised
