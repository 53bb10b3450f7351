/** What a web page would do. tests/typescript bundles it and calls it in Chromium. */

import { CiphermillError, Client } from "ciphermill";
import { sealSession } from "./seal.js";

export async function multiply(url: string, apiKey: string, a: number[], b: number[]) {
  const { params, keygen, relinKeys, encrypt, decrypt } = await sealSession();
  const client = new Client({ url, apiKey });
  const { products } = await client.multiply({
    params: params.save(),
    relinKeys: new File([relinKeys.saveArray().slice()], "relin.key"),
    pairs: [[encrypt(a).saveArray(), encrypt(b).saveArray()]],
  });
  return {
    products: products.map((product) => decrypt(product).slice(0, a.length)),
    secret: await failure(client.objects.upload(keygen.secretKey().save())),
  };
}

export function connect(url: string, apiKey: string) {
  return failure(new Client({ url, apiKey, retries: 0 }).backends());
}

async function failure(call: Promise<unknown>) {
  const error = await call.catch((thrown: unknown) => thrown);
  return error instanceof CiphermillError ? [error.name, error.code, error.message] : null;
}
