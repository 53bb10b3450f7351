/** BGV and CKKS through node-seal, against the real service. */

import assert from "node:assert/strict";
import { test } from "node:test";
import { type Bytes, Client } from "ciphermill";
import SEAL from "node-seal";
import { PLAIN_MODULUS, SLOTS } from "./seal.js";

const client = new Client();
const seal = await SEAL();

function session(scheme: "bgv" | "ckks") {
  const params = seal.EncryptionParameters(seal.SchemeType[scheme]);
  params.setPolyModulusDegree(SLOTS);
  params.setCoeffModulus(seal.CoeffModulus.Create(SLOTS, Int32Array.of(39, 30, 40)));
  if (scheme === "bgv") params.setPlainModulus(seal.Modulus(BigInt(PLAIN_MODULUS)));
  const context = seal.Context(params);
  const keygen = seal.KeyGenerator(context);
  const encryptor = seal.Encryptor(context, keygen.createPublicKey());
  const decryptor = seal.Decryptor(context, keygen.secretKey());

  function encode(values: number[]) {
    const plain = seal.PlainText();
    if (scheme === "bgv") seal.BatchEncoder(context).encode(Uint32Array.from(values), plain);
    else seal.CKKSEncoder(context).encode(Float64Array.from(values), 2 ** 30, plain);
    return plain;
  }

  function encrypt(values: number[]) {
    const cipher = seal.CipherText();
    encryptor.encrypt(encode(values), cipher);
    return cipher.saveArray();
  }

  /** The first three slots, to two decimals. */
  function decrypt(bytes: Bytes) {
    const [plain, cipher] = [seal.PlainText(), seal.CipherText()];
    cipher.loadArray(context, bytes);
    decryptor.decrypt(cipher, plain);
    const encoder = scheme === "bgv" ? seal.BatchEncoder(context) : seal.CKKSEncoder(context);
    return [...encoder.decode(plain).slice(0, 3)].map((value) => Number(value.toFixed(2)));
  }

  const keys = { params: params.saveArray(), relinKeys: keygen.createRelinKeys().saveArray() };
  return { keys, encode, encrypt, decrypt };
}

for (const scheme of ["bgv", "ckks"] as const) {
  test(`multiply takes the scheme from the parameters: ${scheme}`, async () => {
    const { keys, encrypt, decrypt } = session(scheme);
    const [x, y] = [encrypt([1, 2, 3]), encrypt([4, 5, 6])];
    const pairs = [[x, y] as const, [y, y] as const];
    const { products, job } = await client.multiply({ ...keys, pairs });
    assert.equal(job.op, `${scheme}.evaluate`);
    assert.deepEqual(products.map(decrypt), [
      [4, 10, 18],
      [16, 25, 36],
    ]);
  });
}

test("a CKKS circuit takes a plaintext, which is no secret key", async () => {
  const { keys, encode, encrypt, decrypt } = session("ckks");
  const sources = [keys.params, encrypt([1, 2, 3]), encode([0.5, 0.25, -1]).save()];
  const stored = await client.objects.uploadMany(sources);
  const [params = "", x = "", w = ""] = stored.map(({ id }) => id);
  const job = await client.jobs.run({
    op: "ckks.evaluate",
    params,
    inputs: { x, w },
    circuit: [
      { out: "y", op: "multiply_plain", args: ["x", "w"] },
      { out: "z", op: "add", args: ["y", "x", 0.1] },
    ],
    outputs: ["z"],
    manage_levels: true,
  });
  const results = await client.objects.downloadMany(job.outputs);
  assert.deepEqual(results.map(decrypt), [[1.6, 2.6, 0.1]]);
  await client.objects.delete([...stored, ...job.outputs]);
});
