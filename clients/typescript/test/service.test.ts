/** Against the real service, which CIPHERMILL_URL and CIPHERMILL_API_KEY name. */

import assert from "node:assert/strict";
import { test } from "node:test";
import {
  AuthenticationError,
  type Bytes,
  Client,
  InvalidInputError,
  JobError,
  type JobRequest,
  NotFoundError,
  TooLargeError,
  WaitTimeoutError,
} from "ciphermill";
import { PLAIN_MODULUS, SLOTS, sealSession } from "./seal.js";

const client = new Client();
const { params, keygen, relinKeys, encrypt, decrypt } = await sealSession();
const keys = { params: params.save(), relinKeys: relinKeys.saveArray() };

async function all<T>(items: AsyncIterable<T>): Promise<T[]> {
  const found = [];
  for await (const item of items) found.push(item);
  return found;
}

async function byteProduct(a: number, b: number) {
  const [x, y] = await client.objects.uploadMany([Uint8Array.of(a), Uint8Array.of(b)]);
  assert(x && y);
  return { op: "int.multiply", a: x.id, b: y.id } satisfies JobRequest;
}

/** Minutes of work, which the tests cancel. */
async function longJob(): Promise<JobRequest> {
  const stored = await client.objects.upload(encrypt([1]).saveArray());
  return {
    op: "fv.multiply",
    backend: "gmpy2",
    params: (await client.objects.uploadOnce(keys.params)).id,
    relin_keys: (await client.objects.uploadOnce(keys.relinKeys)).id,
    pairs: Array(5000).fill([stored.id, stored.id]),
  };
}

test("node-seal's ciphertexts multiply on the service and decrypt in every slot", async () => {
  const a = Array.from({ length: SLOTS }, (_, i) => (i * 7919 + 1) % PLAIN_MODULUS);
  const b = Array.from({ length: SLOTS }, (_, i) => PLAIN_MODULUS - 1 - i);
  const [x, y] = [encrypt(a).save(), encrypt(b).saveArray()];
  const pairs = [[x, y] as const, [y, y] as const];
  const { products, job } = await client.multiply({ ...keys, pairs });

  assert.deepEqual(products.map(decrypt), [
    b.map((value, i) => (value * (a[i] ?? NaN)) % PLAIN_MODULUS),
    b.map((value) => (value * value) % PLAIN_MODULUS),
  ]);
  assert.equal(job.metrics?.backend, "native");
  assert.deepEqual(await all(client.objects.list({ kind: "ciphertext" })), []);
});

/** A client that notes each request which is not a look-up. `divert` may answer in its place. */
function watched(divert: (url: URL, init: RequestInit) => Promise<Response> | false = () => false) {
  const posts: string[] = [];
  const watching = new Client({
    fetch: (url, init = {}) => {
      assert(url instanceof URL);
      if (init.method === "POST") posts.push(url.pathname);
      return divert(url, init) || fetch(url, init);
    },
  });
  async function square(backend?: "gmpy2", count = 1) {
    const x = encrypt([3, 4]).saveArray();
    const pairs = Array(count).fill([x, x]);
    posts.length = 0;
    const { products, job } = await watching.multiply({ ...keys, pairs, backend });
    assert.equal(products.length, count);
    assert.deepEqual(decrypt(products[count - 1] as Bytes).slice(0, 2), [9, 16]);
    assert.equal((await client.jobs.get(job)).status, "succeeded");
    assert.deepEqual(await all(client.objects.list({ kind: "ciphertext" })), []);
    return posts.map((path) => path.replace(/.*\//, ""));
  }
  return square;
}

const THROUGH_STORE = ["upload", "jobs", "download", "delete", "delete"];

test("a call is one request, unless it outlasts its wait", async () => {
  const waiting = (seconds: number) =>
    watched((url, init) => {
      const headers = { ...init.headers, Prefer: `wait=${seconds}` };
      return url.pathname === "/v1/compute" && fetch(url, { ...init, headers });
    });
  assert.deepEqual(await waiting(50)(), ["compute"]);
  assert.deepEqual(await waiting(0.001)("gmpy2", 30), ["compute", "download", "delete", "delete"]);
});

test("a service that has no /v1/compute is asked for it once", async () => {
  const square = watched(
    (url, init) => url.pathname === "/v1/compute" && fetch(new URL("/v1/no-such-route", url), init),
  );
  assert.deepEqual(await square(), ["compute", ...THROUGH_STORE]);
  assert.deepEqual(await square(), THROUGH_STORE);
});

test("a call that is too large for one request goes through the store", async () => {
  const headers = { "Content-Type": "application/problem+json" };
  const refusal = JSON.stringify({ status: 413, code: "call-too-large", detail: "past the limit" });
  const square = watched(
    (url) =>
      url.pathname === "/v1/compute" &&
      Promise.resolve(new Response(refusal, { status: 413, headers })),
  );
  for (const _ of [1, 2]) assert.deepEqual(await square(), ["compute", ...THROUGH_STORE]);
});

test("a secret key is not sent as an operand", async () => {
  const secret = keygen.secretKey().saveArray();
  const careful = new Client({
    fetch: (url, init) => (init?.method === "GET" ? fetch(url, init) : assert.fail("it was sent")),
  });
  await assert.rejects(careful.multiply({ ...keys, pairs: [[secret, secret]] }), {
    code: "secret-key",
  });
});

test("a bad circuit is invalid input whatever its size, and a late fault is a job's", async () => {
  const x = encrypt([1]).saveArray();
  const ids = {
    params: (await client.objects.uploadOnce(keys.params)).id,
    inputs: { x: (await client.objects.upload(x)).id },
  };
  for (const length of [1, 5000]) {
    const circuit = Array.from({ length }, (_, i) => ({
      out: `y${i}`,
      op: "negate" as const,
      args: ["unknown"],
    }));
    const request = { op: "fv.evaluate" as const, ...ids, circuit, outputs: ["y0"] };
    await assert.rejects(client.jobs.run(request), InvalidInputError);
  }
  const format = { version: "3.6", compression: "none" } as const;
  const { products } = await client.multiply({ ...keys, pairs: [[x, x]], format });
  const damaged = (products[0] as Bytes).fill(255, -8);
  await assert.rejects(
    client.multiply({ ...keys, pairs: [[damaged, x]] }),
    (error) => error instanceof JobError && !(error instanceof TooLargeError),
  );
});

test("a circuit runs on stored objects", async () => {
  const galoisKeys = keygen.createGaloisKeysSerializable(Int32Array.of(1)).saveArray();
  const job = await client.jobs.run({
    op: "fv.evaluate",
    params: (await client.objects.uploadOnce(keys.params)).id,
    galois_keys: (await client.objects.uploadOnce(galoisKeys, { kind: "galois_keys" })).id,
    inputs: { x: (await client.objects.upload(encrypt([1, 2, 3]).save())).id },
    circuit: [
      { out: "y", op: "rotate_rows", args: ["x"], steps: 1 },
      { out: "z", op: "add", args: ["x", "y"] },
    ],
    outputs: ["z"],
  });
  const sums = (await client.objects.downloadMany(job.outputs)).map(decrypt);
  assert.deepEqual(sums[0]?.slice(0, 3), [3, 5, 3]);
});

test("a key that the service holds is not sent again, unless its copy will expire", async () => {
  const key = keygen.createRelinKeys().saveArray();
  const expiring = await client.objects.upload(key, { expiresIn: 600 });
  const first = await client.objects.uploadOnce(key, { kind: "relin_keys" });
  assert.notEqual(first.id, expiring.id);

  const methods: unknown[] = [];
  const another = new Client({
    fetch: (url, init) => {
      methods.push(init?.method);
      return fetch(url, init);
    },
  });
  assert.equal((await another.objects.uploadOnce(key, { kind: "relin_keys" })).id, first.id);
  assert.deepEqual(methods, ["GET"]);
});

test("every kind of source comes back byte for byte", async () => {
  const bytes = Uint8Array.from({ length: 300 }, (_, i) => i);
  const sources = [bytes.subarray(5, 9), bytes.buffer, new Blob([bytes]), "né", Buffer.from("hi")];
  const expected = [[5, 6, 7, 8], [...bytes], [...bytes], [110, 195, 169], [104, 105]];
  const stored = await client.objects.uploadMany(sources);
  const together = await client.objects.downloadMany(stored);
  const singly = await Promise.all(stored.map((each) => client.objects.download(each)));
  for (const found of [together, singly]) {
    assert.deepEqual(
      found.map((each) => [...new Uint8Array(each.buffer)]),
      expected,
    );
  }
  assert.deepEqual(await Promise.all(stored.map((each) => client.objects.info(each))), stored);

  await client.objects.delete(stored);
  await assert.rejects(client.objects.downloadMany(stored), NotFoundError);
});

test("a job whose answer is lost runs once", async () => {
  const request = await byteProduct(6, 7);
  const before = await all(client.jobs.list({ op: "int.multiply" }));
  let tries = 0;
  const unlucky = new Client({
    fetch: async (url, init) => {
      const response = await fetch(url, init);
      if (++tries > 2) return response;
      await response.arrayBuffer();
      throw new TypeError("fetch failed");
    },
  });
  const job = await unlucky.jobs.run(request);

  assert(tries >= 3);
  assert.deepEqual(await client.objects.downloadMany(job.outputs), [Uint8Array.of(42)]);
  assert.equal((await all(client.jobs.list({ op: "int.multiply" }))).length, before.length + 1);
});

test("a caller's idempotency key holds across clients", async () => {
  const request = await byteProduct(2, 3);
  const first = await client.jobs.submit(request, { idempotencyKey: "order 17" });
  const again = await new Client().jobs.submit(request, { idempotencyKey: "order 17" });
  assert.equal(again.id, first.id);
  assert.notEqual((await client.jobs.submit(request)).id, first.id);
  assert.equal((await client.jobs.wait(first.id)).status, "succeeded");
});

test("a batch keeps its order, and a list runs over its pages", async () => {
  const [six, twenty] = [await byteProduct(2, 3), await byteProduct(4, 5)];
  const jobs = await client.jobs.runBatch([six, ...Array(100).fill(twenty)]);
  const products = await client.objects.downloadMany(jobs.flatMap((job) => job.outputs));
  assert.deepEqual(
    products.map(([byte]) => byte),
    [6, ...Array(100).fill(20)],
  );
  const listed = await all(client.jobs.list({ batch_id: jobs[0]?.batch_id }));
  assert.deepEqual(
    listed.map(({ id }) => id),
    jobs.map(({ id }) => id).reverse(),
  );
});

test("a wait can run out or be aborted, and the job goes on until it is cancelled", async () => {
  const [job] = await client.jobs.submitBatch([await longJob()]);
  assert(job);
  await assert.rejects(client.jobs.wait(job, { waitMs: 10 }), WaitTimeoutError);

  const stop = new AbortController();
  const onProgress = (share: number) => stop.abort(new RangeError(`${share < 1}`));
  const waiting = client.jobs.wait(job, { signal: stop.signal, onProgress });
  await assert.rejects(waiting, new RangeError("true"));
  assert.equal((await client.jobs.get(job)).ended_at, null);

  await client.jobs.cancel(job);
  await assert.rejects(
    client.jobs.wait(job),
    (error) => error instanceof JobError && error.code === "cancelled" && error.job.id === job.id,
  );
  assert(!(new JobError(await client.jobs.get(job)) instanceof InvalidInputError));
});

test("refusals are typed, and name their cause", async () => {
  await assert.rejects(new Client({ apiKey: "wrong" }).backends(), AuthenticationError);
  await assert.rejects(client.jobs.get("job_none"), NotFoundError);
  await assert.rejects(
    client.jobs.submitBatch(Array(201).fill(await byteProduct(1, 1))),
    TooLargeError,
  );
  await assert.rejects(
    // @ts-expect-error: the schema has no such backend
    client.jobs.submit({ ...(await byteProduct(1, 1)), backend: "gpu" }),
    (error) => error instanceof InvalidInputError && error.message.startsWith("backend: "),
  );
  // @ts-expect-error: a SEAL object is not its bytes
  await assert.rejects(client.objects.upload(relinKeys), { code: "wrong-type" });
  await assert.rejects(client.objects.download(".."), { code: "invalid-id" });
  await assert.rejects(client.objects.upload(keys.params, { kind: "relin_keys" }), {
    name: "InvalidInputError",
    code: "wrong-kind",
  });
});
