"""The HTTP service and its workers. Private: programs import `ciphermill`."""
