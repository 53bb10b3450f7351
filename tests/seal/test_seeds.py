import hashlib

import numpy as np
import pytest
import tenseal.sealapi as sealapi
import zstandard

from ciphermill_core.backends.native import _kernels
from ciphermill_core.rlwe import formats
from ciphermill_core.rlwe.named import find_primes
from ciphermill_core.seal import blake2xb
from ciphermill_core.seal.seeds import BLAKE2XB, SHAKE256, Seed


@pytest.mark.parametrize("stream", [blake2xb.blake2xb_stream, _kernels.blake2xb_stream])
def test_blake2xb_of_a_zero_seed(stream):
    assert stream(bytes(64), 0, 1)[0] == 0xCB6E0256CBC31F88


def test_numpy_and_the_kernels_give_one_stream():
    seed = bytes(range(64))
    assert np.array_equal(
        blake2xb.blake2xb_stream(seed, 3, 130), _kernels.blake2xb_stream(seed, 3, 130)
    )


def test_shake256_follows_the_rule_word_by_word():
    # Just above 2^64 / 17, so that one word in 17 is rejected.
    primes, n, seed = [2**64 // 17 + 2, 2**64 // 17 + 12345], 1024, bytes(64)
    blocks = (hashlib.shake_256(seed + i.to_bytes(8, "little")).digest(4096) for i in range(8))
    stream = np.frombuffer(b"".join(blocks), np.uint64).tolist()
    assert stream[0] == 0xB3C72E6D3078FF64
    spare, expected = iter(stream[2 * n :]), []
    for index, word in enumerate(stream[: 2 * n]):
        prime = primes[index // n]
        while word >= (2**64 - 1) - (2**64 - 1) % prime - 1:
            word = next(spare)
        expected.append(word % prime)
    assert len(list(spare)) < len(stream) - 2 * n - 50
    assert Seed(SHAKE256, seed).expand(n, primes).ravel().tolist() == expected


@pytest.mark.parametrize("generator", [BLAKE2XB, SHAKE256])
def test_seal_expands_a_seed_alike_where_words_are_rejected(generator, tmp_path):
    start = 2**64 // 17 // 8192 * 8192 + 8193
    rejecting = next(p for p in range(start, 2**60, 8192) if pow(2, p - 1, p) == 1)
    parms = sealapi.EncryptionParameters(sealapi.SCHEME_TYPE.BFV)
    parms.set_poly_modulus_degree(4096)
    parms.set_coeff_modulus([sealapi.Modulus(p) for p in (rejecting, *find_primes(40, 8192, 2))])
    parms.set_plain_modulus(sealapi.Modulus(65537))
    context = sealapi.SEALContext(parms, True, sealapi.SEC_LEVEL_TYPE.NONE)
    encryptor = sealapi.Encryptor(context, sealapi.KeyGenerator(context).secret_key())
    path = tmp_path / "object"
    parms.save(str(path))
    params = formats.load_params(path.read_bytes())

    encryptor.encrypt_symmetric(sealapi.Plaintext("1")).save(str(path))
    seeded = path.read_bytes()
    body = bytearray(zstandard.ZstdDecompressor().decompressobj().decompress(seeded[16:]))
    body[-65] = generator
    seeded = seeded[:5] + bytes(3) + (16 + len(body)).to_bytes(8, "little") + body
    path.write_bytes(seeded)
    whole = sealapi.Ciphertext()
    whole.load(context, str(path))
    whole.save(str(path))

    expected = formats.load_ciphertext(path.read_bytes(), params)
    assert np.array_equal(formats.load_ciphertext(seeded, params), expected)
