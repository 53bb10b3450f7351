"""Microsoft SEAL as an oracle, through seal-python."""

import functools

import numpy as np
import seal


class SealSession:
    """One secret key in SEAL. Objects go in and out as SEAL's own bytes."""

    def __init__(self, n=4096, bits=None, t=65537, primes=None):
        self.n, self.t = n, t
        self.parms = seal.EncryptionParameters(seal.scheme_type.bfv)
        self.parms.set_poly_modulus_degree(n)
        if primes:
            self.parms.set_coeff_modulus([seal.Modulus(prime) for prime in primes])
        elif bits:
            self.parms.set_coeff_modulus(seal.CoeffModulus.Create(n, list(bits)))
        else:
            self.parms.set_coeff_modulus(seal.CoeffModulus.BFVDefault(n))
        self.parms.set_plain_modulus(t)
        self.context = seal.SEALContext(self.parms, True, seal.sec_level_type.none)
        assert self.context.parameters_set(), self.context.parameter_error_message()
        self.keygen = seal.KeyGenerator(self.context)
        self.evaluator = seal.Evaluator(self.context)
        self.public_key = self.keygen.create_public_key()
        self.encryptor = seal.Encryptor(self.context, self.public_key)
        self.decryptor = seal.Decryptor(self.context, self.keygen.secret_key())
        self.params_bytes = self.parms.to_bytes()
        self.secret_bytes = self.keygen.secret_key().to_string()

    @functools.cached_property
    def encoder(self):
        return seal.BatchEncoder(self.context)

    @functools.cached_property
    def relin_keys(self):
        return self.keygen.create_relin_keys()

    @functools.cached_property
    def relin_bytes(self):
        return self.relin_keys.to_string()

    def galois_keys(self, steps=None):
        """Keys for these rotations, where 0 swaps the rows; by default SEAL's usual set."""
        if steps is None:
            return self.keygen.create_galois_keys()
        keys = seal.GaloisKeys()
        self.keygen.create_galois_keys(list(steps), keys)
        return keys

    def random_values(self, seed=0):
        return np.random.default_rng(seed).integers(0, self.t, self.n).tolist()

    def encode(self, values):
        return self.encoder.encode(np.array([v % self.t for v in values], np.uint64))

    def encrypt(self, values, drop=0):
        """A ciphertext's bytes, `drop` levels below the top."""
        ciphertext = self.encryptor.encrypt(self.encode(values))
        for _ in range(drop):
            self.evaluator.mod_switch_to_next_inplace(ciphertext)
        return ciphertext.to_string()

    def load(self, data):
        return self.context.from_cipher_str(bytes(data))

    def decrypt(self, data):
        plain = self.decryptor.decrypt(self.load(data))
        return [int(v) % self.t for v in self.encoder.decode(plain)]

    def budget(self, data):
        return self.decryptor.invariant_noise_budget(self.load(data))

    def multiply(self, a, b):
        """SEAL's own relinearised product."""
        product = self.evaluator.multiply(self.load(a), self.load(b))
        self.evaluator.relinearize_inplace(product, self.relin_keys)
        return product.to_string()


@functools.cache
def session(n=4096, bits=None, t=65537):
    """A session that tests share, since keys are slow to make."""
    return SealSession(n, bits, t)
