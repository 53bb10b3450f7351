/** SAMPLES names a folder of files called secret-* and public-*, which tests/typescript writes. */

import assert from "node:assert/strict";
import { openAsBlob, readdirSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { Client, type Source, type UploadOptions } from "ciphermill";
import { sealSession } from "./seal.js";

const { seal, params, keygen, relinKeys, encrypt } = await sealSession();
const offline = new Client({ retries: 0, fetch: () => Promise.reject(new Error("sent")) });

/** What stops each way to upload: "secret-key", or "unreachable" if it came to a request. */
async function outcomes(source: Source, options?: UploadOptions) {
  const uploads = [
    offline.objects.upload(source, options),
    offline.objects.uploadOnce(source, options),
    offline.objects.uploadMany(["harmless", source], options),
  ];
  return new Set(await Promise.all(uploads.map((each) => each.catch((error) => error.code))));
}

const [REFUSED, SENT] = [new Set(["secret-key"]), new Set(["unreachable"])];

for (const name of ["none", "zlib", "zstd"] as const) {
  const mode = seal.ComprModeType[name];

  test(`node-seal's secret key is never sent, with compression ${name}`, async () => {
    const [bytes, text] = [keygen.secretKey().saveArray(mode), keygen.secretKey().save(mode)];
    const forms = {
      bytes,
      text,
      quoted: JSON.stringify(text),
      "as Notepad saves it": `\uFEFF${text.replace(/.{76}/g, "$&\r\n")}\r\n`,
      "in UTF-16": Buffer.from(`\uFEFF${text}`, "utf16le"),
      "in base64url": Buffer.from(bytes).toString("base64url"),
      "after the parameters": Buffer.concat([params.saveArray(mode), bytes]),
    };
    for (const [form, source] of Object.entries(forms)) {
      assert.deepEqual(await outcomes(source), REFUSED, form);
    }
  });

  test(`its other objects are, with compression ${name}`, async () => {
    const plain = seal.PlainText({ coeffCount: 4 });
    for (const object of [params, keygen.createPublicKey(), relinKeys, encrypt([1]), plain]) {
      assert.deepEqual(await outcomes(object.saveArray(mode)), SENT);
    }
  });
}

test("a plaintext in NTT form is sent on its owner's word", async () => {
  const lookalike = keygen.secretKey().saveArray();
  assert.deepEqual(await outcomes(lookalike, { kind: "plaintext" }), SENT);
});

test("other libraries' files are told apart as the service tells them", async () => {
  const folder = process.env.SAMPLES ?? assert.fail("SAMPLES is not set");
  const names = readdirSync(folder);
  assert(names.length > 0);
  for (const name of names) {
    const expected = name.startsWith("secret-") ? REFUSED : SENT;
    assert.deepEqual(await outcomes(await openAsBlob(join(folder, name))), expected, name);
  }
});
