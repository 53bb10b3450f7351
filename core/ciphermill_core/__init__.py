"""Parameters, formats, schemes and CPU backends. Private: programs import `ciphermill`."""
