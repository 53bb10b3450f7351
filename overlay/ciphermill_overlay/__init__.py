"""The FPGA overlay as a backend. Private: programs import `ciphermill`."""
