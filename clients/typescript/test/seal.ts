/** One secret key in SEAL 4.1, through node-seal. */

import SEAL from "node-seal";

export const PLAIN_MODULUS = 65537;
export const SLOTS = 4096;

export async function sealSession() {
  const seal = await SEAL();
  const params = seal.EncryptionParameters(seal.SchemeType.bfv);
  params.setPolyModulusDegree(SLOTS);
  params.setCoeffModulus(seal.CoeffModulus.BFVDefault(SLOTS));
  params.setPlainModulus(seal.Modulus(BigInt(PLAIN_MODULUS)));
  const context = seal.Context(params);
  const keygen = seal.KeyGenerator(context);
  const encoder = seal.BatchEncoder(context);
  const encryptor = seal.Encryptor(context, keygen.createPublicKey());
  const decryptor = seal.Decryptor(context, keygen.secretKey());

  function encrypt(values: number[]) {
    const [plain, cipher] = [seal.PlainText(), seal.CipherText()];
    encoder.encode(Uint32Array.from(values), plain);
    encryptor.encrypt(plain, cipher);
    return cipher;
  }

  function decrypt(bytes: Uint8Array): number[] {
    const [plain, cipher] = [seal.PlainText(), seal.CipherText()];
    cipher.loadArray(context, bytes);
    decryptor.decrypt(cipher, plain);
    return [...encoder.decode(plain, false)];
  }

  return { seal, params, keygen, relinKeys: keygen.createRelinKeys(), encrypt, decrypt };
}
