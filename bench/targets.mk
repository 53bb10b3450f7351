.PHONY: bench-competitors bench-figures bench-caller bench-schemes bench-workloads bench-page \
	lint-competitors

COMPETITORS := bench/ciphermill_bench/competitors

# Only their format: clippy and `go vet` would compile the libraries that they drive.
lint-competitors:
	rustfmt --check --edition 2024 $(COMPETITORS)/fhe_rs/main.rs
	! command -v gofmt >/dev/null || test -z "$$(gofmt -d $(COMPETITORS)/lattigo | tee /dev/stderr)"

bench-competitors: .venv/.dev ## Install Lattigo, OpenFHE and fhe.rs for `ciphermill bench`
	ciphermill bench --install-competitors

bench-figures: .venv/.dev ## Run every benchmark, on a quiet machine, into docs/performance.json
	ciphermill bench --all --skip fpga-sim --out docs/performance.json

bench-caller: .venv/.dev ## Time what a caller waits, beside AGAINST=another/ciphermill, for the manual
	ciphermill bench --suite caller --suite fv --skip gmpy2 $(if $(AGAINST),--against '$(AGAINST)') \
		$(addprefix --size seal-,4096 8192 16384 32768) --out docs/performance-caller.json

bench-schemes: .venv/.dev ## Time CKKS and BGV, for the manual
	ciphermill bench --suite schemes --out docs/performance-schemes.json

bench-workloads: .venv/.dev ## Time the four workloads, for the manual
	ciphermill bench --suite workloads --out docs/performance-workloads.json

bench-page: .venv/.demo ## Rewrite the tables of docs/performance.md from its reports
	python -m ciphermill_bench.page docs/performance.json docs/performance.md \
		--caller docs/performance-caller.json --schemes docs/performance-schemes.json \
		--workloads docs/performance-workloads.json
