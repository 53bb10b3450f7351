"""The BGV scheme: its noise, its correction factors, and when it switches down."""
