# The Rust workspace. Nothing here links to Python, so pyo3 is told not to look for one.
CARGO := cd core/kernels && PYO3_NO_PYTHON=1 PYO3_BUILD_EXTENSION_MODULE=1 cargo
RUST_BOARDS := aarch64-unknown-linux-gnu armv7-unknown-linux-gnueabihf

.PHONY: rust-checks rust-lint rust-test rust-test-arm rust-cross rust-bench

# Generating the boards' code takes minutes, so CI only type-checks it.
rust-checks: CROSS_COMMAND := check
rust-checks: rust-lint rust-test rust-cross

rust-lint: ## Check the kernels' format, and run clippy
	$(CARGO) fmt --check
	$(CARGO) clippy --locked --quiet --workspace --all-targets -- -D warnings

rust-test: ## Test the kernels on every path that this processor has
	$(CARGO) test --locked --quiet --workspace --exclude ciphermill-bindings --exclude ciphermill-benches \
		-- --show-output

rust-test-arm: export CARGO_BUILD_TARGET := aarch64-unknown-linux-gnu
rust-test-arm: export CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER := aarch64-linux-gnu-gcc
rust-test-arm: export CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUNNER := qemu-aarch64 -L /usr/aarch64-linux-gnu
rust-test-arm: ## The same for aarch64, under QEMU
	rustup --quiet target add $(CARGO_BUILD_TARGET)
	$(MAKE) rust-test

# As Rust libraries, which need no cross linker, and unoptimised, which is quick.
CROSS_COMMAND = build
RUST_CROSS = --locked --quiet --config profile.dev.opt-level=0 --target $$board
rust-cross: ## Build the kernels for the boards' processors, aarch64 and armv7
	rustup --quiet target add $(RUST_BOARDS)
	for board in $(RUST_BOARDS); do \
		($(CARGO) $(CROSS_COMMAND) $(RUST_CROSS) -p ciphermill-rlwe -p ciphermill-integer); \
	done

rust-bench: ## Benchmark the kernels; ONLY=forward picks some
	$(CARGO) bench --locked -p ciphermill-benches -- $(ONLY)
