.PHONY: overlay-figures overlay-host overlay-generate

overlay-figures: setup ## Simulate the overlay's cycle counts (half an hour; CASES='cnt-toy-*' picks some)
	python -m ciphermill_overlay.figures '$(or $(CASES),*)'

overlay-host: setup ## Time the host's share of a circuit on the overlay, and writing a routine
	python -m ciphermill_bench.overlay_host

overlay-generate: setup ## Write the encoding and the register map into the HDL and the manual
	python -m ciphermill_overlay.generate
