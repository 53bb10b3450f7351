.PHONY: lint-hdl test-hdl synth explore bitstream check-bitstream

lint-hdl: ## Lint every profile with Verilator
	python -m hdl.lint

test-hdl: setup ## Every testbench, proof and planted fault, on every profile
	$(PYTEST) -m '' --timeout 0 tests/hdl

synth: setup ## Synthesise every profile with Yosys, or PROFILE=; fails if one exceeds its board
	python -m ciphermill_overlay.explore.manual --synthesise $(addprefix --profile=,$(PROFILE))

explore: setup ## Simulate every design too, and redraw docs/designs.md
	python -m ciphermill_overlay.explore.manual --synthesise --simulate

bitstream: .venv/.demo ## Build for BOARD=pynq-z2|kv260|zcu104 [TOOLS=open|vivado PROFILE= CLOCK= SEED=]
	python -m overlay.boards.build $(or $(BOARD),pynq-z2) $(if $(TOOLS),--tools $(TOOLS)) \
		$(if $(PROFILE),--profile $(PROFILE)) $(if $(CLOCK),--clock $(CLOCK)) $(if $(SEED),--seed $(SEED))

check-bitstream: setup ## Load the open flow's files with pynq 3.1, and simulate its netlist [PROFILE= FULL=1]
	env -u BOARD uv pip install --quiet --python .venv/bin/python --target .tools/pynq3 --no-deps \
		pynq==3.1.2 pynqmetadata==0.1.9 pydantic==1.9.1
	BUILT=build/boards/pynq-z2-$(or $(PROFILE),wide8) PYTHONPATH=.tools/pynq3 \
		pytest --noconftest tests/hdl/test_hwh.py
	python -m overlay.boards.simulate $(or $(PROFILE),wide8) $(if $(FULL),--full)
