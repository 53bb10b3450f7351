"""FV, BGV and CKKS on the client: keys, the libraries that users bring, and handles."""
