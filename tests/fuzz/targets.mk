FUZZ_SECONDS ?= 60

.PHONY: fuzz

fuzz: setup ## Fuzz each parser for FUZZ_SECONDS, then the API from its schema
	python -m tests.fuzz --seconds $(FUZZ_SECONDS)
	pytest -m long --timeout 0 -rP tests/fuzz
