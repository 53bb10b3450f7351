.PHONY: bench-competitors bench-figures bench-caller bench-schemes bench-workloads bench-page \
	lint-competitors

COMPETITORS := bench/ciphermill_bench/competitors

# Only their format: clippy and `go vet` would compile the libraries that they drive.
lint-competitors:
	rustfmt --check --edition 2024 $(COMPETITORS)/fhe_rs/main.rs
	! command -v gofmt >/dev/null || test -z "$$(gofmt -d $(COMPETITORS)/lattigo | tee /dev/stderr)"

bench-competitors: .venv/.dev ## Install Lattigo, OpenFHE and fhe.rs for `ciphermill bench`
	ciphermill bench --install-competitors

bench-figures: .venv/.dev ## Time the kernels and the service, on a quiet machine, for the manual
	ciphermill bench $(addprefix --suite ,fv circuits poly integer service fleet) --skip fpga-sim \
		--out docs/performance.json

bench-caller: .venv/.dev ## Time what a caller waits, beside AGAINST=another/ciphermill, for the manual
	ciphermill bench --suite caller $(if $(AGAINST),--against '$(AGAINST)') \
		--out docs/performance-caller.json

bench-schemes: .venv/.dev ## Time CKKS and BGV, for the manual
	ciphermill bench --suite schemes --out docs/performance-schemes.json

bench-workloads: .venv/.dev ## Time the four workloads, for the manual
	ciphermill bench --suite workloads --out docs/performance-workloads.json

bench-page: .venv/.demo ## Rewrite the tables of docs/performance.md from its reports
	python -m ciphermill_bench.page docs/performance.json docs/performance.md \
		--caller docs/performance-caller.json --schemes docs/performance-schemes.json \
		--workloads docs/performance-workloads.json
