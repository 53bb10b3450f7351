// One secret key in one version of SEAL and one scheme. It prints what it saves as a line of JSON,
// then reads base64 ciphertexts a line at a time and prints what each decrypts to.
const readline = require("node:readline");

async function main(version, scheme = "bfv") {
  const seal = await require(`seal-${version}`)();
  const n = 4096;
  const real = scheme === "ckks";
  const parms = seal.EncryptionParameters(seal.SchemeType[scheme]);
  parms.setPolyModulusDegree(n);
  parms.setCoeffModulus(seal.CoeffModulus.BFVDefault(n));
  if (!real) parms.setPlainModulus(seal.Modulus(65537n));
  const context = seal.Context(parms, true, seal.SecurityLevel.tc128);
  const keygen = seal.KeyGenerator(context);
  const secret = keygen.secretKey();
  const encoder = real ? seal.CKKSEncoder(context) : seal.BatchEncoder(context);
  const encryptor = seal.Encryptor(context, keygen.createPublicKey(), secret);
  const decryptor = seal.Decryptor(context, secret);
  const plain = real
    ? encoder.encode(Float64Array.from([1, 2, 3, 4]), 2 ** 32)
    : encoder.encode(Uint32Array.from([1, 2, 3, 4]));

  const objects = {
    params: parms,
    secret_key: secret,
    relin_keys: keygen.createRelinKeys(),
    seeded_relin_keys: keygen.createRelinKeysSerializable(),
    ciphertext: encryptor.encrypt(plain),
    seeded_ciphertext: encryptor.encryptSymmetricSerializable(plain),
    plaintext: plain,
  };
  const saved = {};
  for (const mode of ["none", "zlib", "zstd"]) {
    const entries = Object.entries(objects).map(([k, v]) => [k, v.save(seal.ComprModeType[mode])]);
    saved[mode] = Object.fromEntries(entries);
  }
  console.log(JSON.stringify(saved));

  for await (const line of readline.createInterface({ input: process.stdin })) {
    const ciphertext = seal.CipherText();
    ciphertext.load(context, line);
    const values = encoder.decode(decryptor.decrypt(ciphertext), real ? undefined : false);
    console.log(JSON.stringify(Array.from(values.slice(0, 5))));
  }
}

main(...process.argv.slice(2)).catch((error) => {
  console.error(error);
  process.exit(1);
});
