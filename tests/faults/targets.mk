.PHONY: load soak

load: setup ## Time one tenant's small job while another strains the service
	python -m tests.faults.limit
	python -m tests.faults.load

soak: setup ## 100,000 jobs under every fault, on Redis, PostgreSQL and S3
	python -m tests.faults.soak
