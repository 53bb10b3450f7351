.PHONY: bench-competitors bench-figures bench-page lint-competitors

COMPETITORS := bench/ciphermill_bench/competitors

# Only their format: clippy and `go vet` would compile the libraries that they drive.
lint-competitors:
	rustfmt --check --edition 2024 $(COMPETITORS)/fhe_rs/main.rs
	! command -v gofmt >/dev/null || test -z "$$(gofmt -d $(COMPETITORS)/lattigo | tee /dev/stderr)"

bench-competitors: .venv/.dev ## Install Lattigo, OpenFHE and fhe.rs for `ciphermill bench`
	ciphermill bench --install-competitors

bench-figures: .venv/.dev ## Run every benchmark, on a quiet machine, into docs/performance.json
	ciphermill bench --all --out docs/performance.json

bench-page: .venv/.demo ## Rewrite the tables of docs/performance.md from docs/performance.json
	python -m ciphermill_bench.page docs/performance.json docs/performance.md
