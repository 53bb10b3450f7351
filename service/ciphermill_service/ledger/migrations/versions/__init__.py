"""One module for each format of the ledger. A released one is never changed."""
