"""The simulated board: the HDL under Verilator, beneath the real `pynq`."""
