# The Rust workspace. Clippy and the tests leave out pyo3's link to libpython, so they need none.
CARGO := cd core/kernels && PYO3_NO_PYTHON=1 PYO3_BUILD_EXTENSION_MODULE=1 cargo
RUST_BOARDS := aarch64-unknown-linux-gnu armv7-unknown-linux-gnueabihf
RUST_KERNELS := --workspace --exclude ciphermill-bindings --exclude ciphermill-benches

.PHONY: rust-lint rust-test rust-cross rust-bench

rust-lint: ## Check the kernels' format, and run clippy
	$(CARGO) fmt --check
	$(CARGO) clippy --locked --quiet --workspace --all-targets --all-features -- -D warnings

rust-test: ## Test the kernels on every path that this processor has
	$(CARGO) test --locked --quiet $(RUST_KERNELS) -- --show-output

rust-cross: ## Build the kernels for the boards' processors, aarch64 and armv7
	rustup --quiet target add $(RUST_BOARDS)
	$(CARGO) check --locked --quiet --workspace --all-features $(RUST_BOARDS:%=--target %)

rust-bench: ## Benchmark the kernels; ONLY=forward picks some
	$(CARGO) bench --locked --workspace --exclude ciphermill-bindings --bench '*' -- $(ONLY)
