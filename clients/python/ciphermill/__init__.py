"""The Ciphermill SDK."""
