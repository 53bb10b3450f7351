"""Big integers as bytes and as key streams, for the backends and the integer schemes."""
