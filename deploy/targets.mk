.PHONY: test-clean-root test-docker

.tools/.conda: .tools/deploy/.complete
.tools/deploy/.complete:
	scripts/conda-tools deploy docker-compose kustomize prometheus

test-clean-root: setup ## Run the Dockerfile's steps in a fresh Debian root; needs root and debootstrap
	pytest -s --timeout 0 tests/deploy/image_in_clean_root.py

test-docker: setup ## Build the image and run a job in it; needs a Docker engine
	pytest -s --timeout 0 tests/deploy/image_in_docker.py
