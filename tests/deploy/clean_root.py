"""Carries out the Dockerfile with no engine: each stage is a fresh root from debootstrap.

It knows only the forms of instruction that our Dockerfile uses, and fails on any other.
"""

import json
import shlex
import shutil
import ssl
import subprocess
from pathlib import Path

from docker.utils.build import tar
from dockerfile_parse import DockerfileParser

_CERTIFICATES = "/run/host-certificates.pem"
_TRUST = dict.fromkeys(("SSL_CERT_FILE", "PIP_CERT", "CARGO_HTTP_CAINFO"), _CERTIFICATES)
# Those of Debian's own image. The current Rust comes from the last.
_SOURCES = """
deb http://deb.debian.org/debian bookworm main
deb http://deb.debian.org/debian bookworm-updates main
deb http://deb.debian.org/debian-security bookworm-security main
"""
# The mounts lie in a namespace of their own, and go when the command ends.
_ENTER = """
root=$1 user=$2 folder=$3 volumes=$4; shift 4
mount --bind "$root" "$root"
mount -t proc proc "$root/proc"
for volume in $volumes; do mount --bind "$root$volume" "$root$volume"; done
[ -z "$volumes" ] || mount -o remount,bind,ro "$root"
exec chroot --userspec="$user" "$root" env --ignore-environment --chdir="$folder" "$@"
"""


class Stage:
    def __init__(self, root):
        self.root = root
        self.environment = {"PATH": "/usr/sbin:/usr/bin"}
        self.config = {"USER": "0:0", "WORKDIR": "/"}

    def command(self, arguments, environment, writable=()):
        """What runs `arguments` in the root. With `writable`, the rest of it is read-only."""
        variables = [f"{name}={value}" for name, value in (self.environment | environment).items()]
        where = [self.root, self.config["USER"], self.config["WORKDIR"], " ".join(writable)]
        return ["unshare", "--mount", "sh", "-ec", _ENTER, "sh", *where, *variables, *arguments]

    def exec_form(self, instruction):
        text = self.config[instruction]
        return json.loads(text[text.index("[") :])

    def path(self, inside):
        return self.root / inside.lstrip("/")


def build_context(checkout):
    """The tar file that a Docker client would send."""
    lines = (checkout / ".dockerignore").read_text().splitlines()
    return tar(str(checkout), exclude=[line for line in lines if not line.startswith("#")])


def build(checkout, folder):
    """The last stage, as the Dockerfile leaves it."""
    stages = {}
    for step in DockerfileParser(str(checkout / "Dockerfile")).structure:
        instruction, value = step["instruction"], step["value"]
        print(f"==> {instruction} {value}", flush=True)
        match instruction, value.split():
            case "FROM", ["debian:bookworm-slim", *named]:
                name = named[-1] if named else "image"
                stage = stages[name] = Stage(folder / name)
                _copy(_debian(folder / "debian"), stage.root)
            case "RUN", _:
                quiet = {"DEBIAN_FRONTEND": "noninteractive", "HOME": "/root"}
                subprocess.run(stage.command(["sh", "-c", value], _TRUST | quiet), check=True)
            case "COPY", [".", target]:
                stage.path(target).mkdir()
                with build_context(checkout) as context:
                    subprocess.run(["tar", "-x"], stdin=context, cwd=stage.path(target), check=True)
            case "COPY", [origin, source, target]:
                _copy(stages[origin.removeprefix("--from=")].path(source), stage.path(target))
            case "ENV", _:
                stage.environment.update(pair.split("=", 1) for pair in shlex.split(value))
            case ("USER" | "WORKDIR" | "VOLUME" | "HEALTHCHECK" | "ENTRYPOINT" | "CMD", _):
                stage.config[instruction] = value
            case _:
                assert instruction in ("COMMENT", "EXPOSE"), f"cannot carry out {step['content']}"
    return stage


def _debian(root):
    """A minimal root that finds and trusts the same hosts as this machine."""
    if not root.exists():
        bootstrap = ["debootstrap", "--variant=minbase", "bookworm", root]
        subprocess.run(["unshare", "--mount", *bootstrap], check=True, stdout=subprocess.DEVNULL)
        (root / "etc/apt/sources.list").write_text(_SOURCES)
        shutil.copy("/etc/hosts", root / "etc")
        shutil.copy(ssl.get_default_verify_paths().cafile, Path(f"{root}{_CERTIFICATES}"))
    return root


def _copy(source, target):
    subprocess.run(["cp", "--archive", source, target], check=True)
