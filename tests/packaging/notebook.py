"""Runs the first notebook's cells."""

import json
from pathlib import Path


def run_cells(path):
    names = {}
    for cell in json.loads(Path(path).read_text())["cells"]:
        if cell["cell_type"] == "code":
            exec("".join(cell["source"]), names)
    return names
