"""The bundle's installer and first notebook. `make test-board-bundle` tries a whole bundle."""

import json
import platform
import shutil
import subprocess
import sys
import sysconfig
import zipfile
from pathlib import Path

import pytest

from ciphermill_overlay.backend import FpgaBackend
from deploy.bundle import archive, install
from tests.packaging.notebook import run_cells
from tests.support.zynq import plug_in_zynq

ROOT = Path(__file__).parents[2]
IMAGE_PACKAGES = f"usr/local/share/pynq-venv/lib/python{install.PYTHON}/site-packages"

# In place of ours: a command that says where its imports come from, and what pynq would be told.
COMMAND = """
import json, os, sys
def main():
    import pydantic, pynq
    found = {"pydantic": pydantic.OWNER, "pynq": pynq.OWNER, "arguments": sys.argv[1:]}
    print(json.dumps({**os.environ, **found}))
"""


def add_wheel(folder, name, files):
    info = f"{name}-1.dist-info"
    files = {
        "METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: 1\n",
        "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        "RECORD": "",
        **files,
    }
    with zipfile.ZipFile(folder / f"{name}-1-py3-none-any.whl", "w") as wheel:
        for path, text in files.items():
            wheel.writestr(path if path.endswith(".py") else f"{info}/{path}", text)


@pytest.fixture
def bundle(tmp_path):
    wheels = tmp_path / "my bundle/wheels"
    wheels.mkdir(parents=True)
    source = Path(sysconfig.get_path("purelib"), "pip")
    add_wheel(wheels, "pip", {})
    with zipfile.ZipFile(wheels / "pip-1-py3-none-any.whl", "a") as wheel:
        for path in source.rglob("*"):
            if path.is_file() and path.suffix != ".pyc":
                wheel.write(path, path.relative_to(source.parent))
    ours = {
        "command.py": COMMAND,
        "pydantic.py": "OWNER = 'bundle'",
        "ciphermill_core/backends/native/_kernels.py": "",
        "entry_points.txt": "[console_scripts]\nciphermill = command:main",
    }
    add_wheel(wheels, "ciphermill", ours)
    archive.add_installer(wheels.parent, "pynq-z2", platform.machine(), install.PYTHON)
    return wheels.parent


@pytest.fixture
def board(tmp_path):
    """A root with an image's packages and notebooks, and a systemctl that logs its calls."""
    root = tmp_path / "board"
    files = {
        f"{IMAGE_PACKAGES}/pynq.py": "OWNER = 'image'",
        f"{IMAGE_PACKAGES}/pydantic.py": "OWNER = 'image'",
        "home/xilinx/jupyter_notebooks/mine.ipynb": "{}",
        "run/systemd/system/.keep": "",
        "bin/systemctl": f'#!/bin/sh\necho "$1" >>{tmp_path}/systemctl.log',
    }
    for name, text in files.items():
        install.write(root / name, text, 0o755)
    return root


def run_installer(bundle, board):
    variables = {
        "PATH": f"{board}/bin:/usr/bin:/bin",
        "BOARD": "Pynq-Z2",
        "PYNQ_JUPYTER_NOTEBOOKS": f"{board}/home/xilinx/jupyter_notebooks",
    }
    command = [sys.executable, bundle / "install", "--root", board]
    return subprocess.run(command, env=variables, capture_output=True, text=True)


def contents(*folders):
    paths = (path for folder in folders for path in folder.rglob("*"))
    return {p: p.read_bytes() for p in paths if p.is_file() and p.suffix != ".pyc"}


def test_it_installs_over_a_running_worker_and_leaves_the_image_alone(bundle, board, tmp_path):
    home = board / "opt/ciphermill"
    # As the manual had it installed by hand, with a bitstream that this bundle lacks.
    install.write(home / "ciphermill.bit", "built by the owner")
    install.write(home / "bin/ciphermill", "old")
    install.write(board / "etc/ciphermill/worker.env", "the owner's")
    (board / "usr/local/bin").mkdir()
    (board / "usr/local/bin/ciphermill").symlink_to(home / "bin/ciphermill")
    image = board / "usr/local/share/pynq-venv", board / "home", board / "etc/ciphermill"
    before = contents(*image)

    done = run_installer(bundle, board)
    assert done.returncode == 0, done.stderr
    assert contents(*image) == before
    calls = (tmp_path / "systemctl.log").read_text().split()
    assert calls == ["is-active", "stop", "daemon-reload", "start"]
    assert (board / "etc/systemd/system/ciphermill-worker.service").exists()
    assert (board / "opt/ciphermill.previous/bin/ciphermill").read_text() == "old"

    # sudo keeps almost no variables.
    command = [board / "usr/local/bin/ciphermill", "a b"]
    found = json.loads(subprocess.check_output(command, env={"PATH": "/bin"}))
    assert (found["pydantic"], found["pynq"], found["arguments"]) == ("bundle", "image", ["a b"])
    assert Path(found["CIPHERMILL_BITSTREAM"]).read_text() == "built by the owner"
    assert found["XILINX_XRT"] == "/usr"
    assert found["PATH"] == f"/bin:{board}/usr/local/share/pynq-venv/bin"

    wanted = json.loads((home / "first.ipynb").read_text())["metadata"]["kernelspec"]["name"]
    kernel = board / f"usr/local/share/jupyter/kernels/{wanted}/kernel.json"
    assert json.loads(kernel.read_text())["argv"][0] == str(home / "bin/python")


def test_a_failed_upgrade_puts_the_last_installation_back(bundle, board, tmp_path):
    install.write(board / "opt/ciphermill/bin/ciphermill", "old")
    before = contents(board)
    (bundle / "wheels/pip-1-py3-none-any.whl").write_text("cut short")
    done = run_installer(bundle, board)
    assert done.returncode == 1
    assert done.stderr.startswith("Ciphermill was not installed")
    assert contents(board) == before
    assert (tmp_path / "systemctl.log").read_text().split()[-1] == "start"


def test_an_upgrade_cut_off_by_a_power_failure_loses_nothing(tmp_path):
    home = tmp_path / "ciphermill"
    install.write(tmp_path / "ciphermill.previous/ciphermill.bit", "the last that worked")
    install.write(home / ".unfinished", "")
    with install.replacing(home) as previous:
        assert (previous / "ciphermill.bit").exists()
    assert list(home.iterdir()) == []


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"machine": "armv7l"}, "for the pynq-z2 (armv7l), and this machine is"),
        ({"python": "3.9"}, f"BOARD_PYTHON={install.PYTHON}"),
        ({"wheels": ["absent.whl"]}, "absent.whl is missing"),
    ],
)
def test_the_wrong_bundle_is_refused_before_anything_changes(bundle, board, change, cause):
    manifest = bundle / "bundle.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | change))
    before = contents(board)
    assert cause in run_installer(bundle, board).stderr
    assert contents(board) == before


def test_a_bundle_unpacked_where_it_would_install_is_refused(bundle, board):
    inside = shutil.copytree(bundle, board / "opt/ciphermill/bundle")
    assert "somewhere else" in run_installer(inside, board).stderr


def test_the_unit_waits_for_the_images_own_bitstream_and_gives_pynq_what_it_needs():
    lines = (ROOT / "deploy/systemd/ciphermill-worker.service").read_text().splitlines()

    def values(key):
        return " ".join(x.removeprefix(key) for x in lines if x.startswith(key)).split()

    assert {"bootpy.service", "clear_pl_statefile.service"} <= set(values("After="))
    assert values("WorkingDirectory=") == [f"/var/lib/{values('StateDirectory=')[0]}"]
    assert f"/{install.IMAGE_ENVIRONMENT}/bin" in values("Environment=PATH=")[0].split(":")


def test_the_first_notebook(tmp_path, monkeypatch, capsys):
    plug_in_zynq(tmp_path, monkeypatch)
    names = run_cells(ROOT / "deploy/bundle/first.ipynb")
    loaded, product, bit, *times = capsys.readouterr().out.splitlines()
    assert loaded.endswith("measured at 90.9 MHz")
    assert (product, bit) == ("[10, 18, 28]", "1")
    assert [line.split(":")[0] for line in times] == [
        f"{job} on {backend}" for job in ("FV product", "CNT bit") for backend in ("fpga", "native")
    ]
    # Its variables are still there, as in a notebook left open, and yet the board is free.
    FpgaBackend()
    assert names["overlay"].last_job.metrics.cycles > 0
