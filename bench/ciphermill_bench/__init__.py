"""`ciphermill bench`: backends and other libraries, timed side by side. See docs/performance.md."""
