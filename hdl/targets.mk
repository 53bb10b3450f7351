.PHONY: lint-hdl test-hdl synth explore bitstream

lint-hdl: ## Lint every profile with Verilator
	python -m hdl.lint

test-hdl: setup ## Every testbench, proof and planted fault, on every profile
	$(PYTEST) -m '' --timeout 0 tests/hdl

synth: setup ## Synthesise every profile with Yosys; fails if one exceeds its board
	python -m ciphermill_overlay.explore.manual --synthesise

explore: setup ## Simulate every design too, and redraw docs/designs.md
	python -m ciphermill_overlay.explore.manual --synthesise --simulate

bitstream: .venv/.demo ## Build with Vivado: BOARD=pynq-z2|kv260|zcu104 [PROFILE=name]
	python -m overlay.boards.build $(or $(BOARD),$(error Set BOARD to pynq-z2, kv260 or zcu104)) \
		$(if $(PROFILE),--profile $(PROFILE))
