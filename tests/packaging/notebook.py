"""Runs the first notebook's cells. As a script: `notebook.py NOTEBOOK SIMULATOR_LIBRARY`."""

import json
import sys
from pathlib import Path


def run_cells(path):
    names = {}
    for cell in json.loads(Path(path).read_text())["cells"]:
        if cell["cell_type"] == "code":
            exec("".join(cell["source"]), names)
    return names


if __name__ == "__main__":
    import pynq

    from ciphermill_overlay.profiles import PROFILES
    from ciphermill_overlay.sim.device import SimulatedDevice

    pynq.Device.active_device = SimulatedDevice(PROFILES["narrow16"], library=Path(sys.argv[2]))
    run_cells(sys.argv[1])
