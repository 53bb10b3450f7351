"""FV on the client: keys, the libraries that users bring, and circuits from Python."""
