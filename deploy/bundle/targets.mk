.PHONY: wheels board-bundle test-board-bundle board-times

wheels: | .venv/bin/uv ## A wheel for x86-64 servers that have no Rust, in dist/; MACHINES=aarch64 for others
	python -m deploy.bundle.wheel $(or $(MACHINES),x86_64)

board-bundle: .venv/.demo ## An offline installer for BOARD=pynq-z2, kv260 or zcu104, in dist/
	scripts/conda-tools hdl verilator yosys
	python -m deploy.bundle.archive $(or $(BOARD),pynq-z2) \
		$(addprefix --python=,$(BOARD_PYTHON)) $(addprefix --profile=,$(PROFILE))

test-board-bundle: setup ## Install BOARD's bundle in a clean ARM root under QEMU, and run both main jobs
	BOARD=$(or $(BOARD),pynq-z2) BOARD_ROOT=$(BOARD_ROOT) \
		pytest -s --timeout 0 tests/packaging/bundle_under_qemu.py

board-times: .venv/.demo ## Project a PYNQ-Z2's times with the overlay and without, from ARM instruction counts
	scripts/conda-tools hdl verilator yosys
	python -m deploy.bundle.times $(addprefix --profile=,$(PROFILE)) $(addprefix --job=,$(JOBS)) \
		$(addprefix --root=,$(BOARD_ROOT)) $(addprefix --rate=,$(RATE))
