"""The arithmetic of `make board-times`. `make test-board-bundle` runs its emulation."""

from deploy.bundle.times.__main__ import row


def test_the_processors_time_and_the_overlays_are_added():
    counted = {"native_warm": 80e6, "fpga_warm": 4e6, "fpga_first": 804e6, "cycles": 1_000_000}
    cells = row({"job": "product", **counted}, clock_mhz=100, millions_a_second=400).split("|")
    wanted = ["product", "80.0", "4.0", "1,000,000", "200", "20.0", "10.0", "2.0"]
    assert [cell.strip() for cell in cells[1:-1]] == wanted
