"""Microsoft SEAL's serialisation of BFV objects, versions 3.6 to 4.x."""
