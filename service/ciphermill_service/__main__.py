"""`python -m ciphermill_service` is the `ciphermill` command."""

from ciphermill_service.cli import main

main()
