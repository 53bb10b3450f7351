"""Prove the properties in this folder for all time: by induction, with Yosys and ABC."""

import re
import tempfile
from pathlib import Path

from ciphermill_overlay import hdl, tools
from hdl.tb.runner import edited

FOLDER = Path(__file__).parent
_NEED = "the proofs need Yosys 0.69 or later"
_DEPTH = 3
_TO_GATES = """
    proc; flatten; opt_clean; memory -nomap -nordff; memory_map; async2sync; chformal -lower
    select -assert-min 1 t:$assert
    setundef -undriven -anyseq; delete -output; opt_clean; simplemap; opt_clean
    dffunmap; formalff -clk2ff; techmap; aigmap; opt_clean; write_aiger -I -B -zinit model.aig
""".strip().replace("\n", ";")
_SHARED = [FOLDER / f"{name}.sv" for name in ("first_cycle", "handshake", "legal_burst")]


def proves(name, parameters=None, *, edit=None):
    """Whether prove_<name>.sv holds. False means that a trace from reset breaks it."""
    properties = FOLDER / f"prove_{name}.sv"
    modules = re.findall(r"\bmill_\w+", hdl.code(properties))
    sources = list(dict.fromkeys(path for module in modules for path in hdl.sources(module)))
    options = " ".join(f"-G {key}={value}" for key, value in (parameters or {}).items())
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        files = [*edited(sources, edit, folder), *_SHARED, properties]
        for number, path in enumerate(files):
            (folder / f"{number}.sv").symlink_to(path)
        names = " ".join(f"{number}.sv" for number in range(len(files)))
        script = f"read_slang --top prove_{name} {options} {names}; {_TO_GATES}"
        tools.run("yosys", "-q", "-p", script, need=_NEED, folder=folder)

        def abc(engine):
            script = f"read model.aig; fold; strash; orpos; scleanup; {engine}"
            return tools.run("yosys-abc", "-c", script, need=_NEED, folder=folder)

        verdict = abc(f"bmc3 -F {_DEPTH + 1}; ind -F {_DEPTH}")
        if "No output asserted" in verdict and "Networks are equivalent" in verdict:
            return True
        if "was asserted in frame" in verdict + abc("bmc3 -F 40"):
            return False
    raise RuntimeError(f"{name} is not inductive, and no short trace breaks it:\n{verdict}")
