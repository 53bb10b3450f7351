/** Against servers that misbehave in set ways. */

import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { type TestContext, test } from "node:test";
import { BusyError, Client, ServiceError, UnreachableError } from "ciphermill";

type Answer = (response: ServerResponse) => void;

/** Gives the answers in turn, and then the last for ever. */
async function server(t: TestContext, ...answers: Answer[]) {
  const paths: unknown[] = [];
  const http = createServer((request, response) => {
    paths.push(request.url);
    answers[Math.min(paths.length, answers.length) - 1]?.(response);
  });
  await once(http.listen(0, "127.0.0.1"), "listening");
  t.after(() => http.close().closeAllConnections());
  return { url: `127.0.0.1:${(http.address() as AddressInfo).port}`, paths };
}

function problem(status: number, headers = {}): Answer {
  return (response) =>
    response
      .writeHead(status, { "Content-Type": "application/problem+json", ...headers })
      .end(JSON.stringify({ status, code: "some-cause", detail: "why" }));
}

const noBackends: Answer = (response) =>
  response.writeHead(200, { "Content-Type": "application/json" }).end('{"backends": []}');

test("a dropped connection and a gateway's error are tried again", async (t) => {
  const dropped: Answer = (response) => response.destroy();
  const gateway: Answer = (response) => response.writeHead(502).end("Bad Gateway");
  const { url, paths } = await server(t, dropped, gateway, noBackends);
  assert.deepEqual(await new Client({ url: `${url}/mill/` }).backends(), []);
  assert.deepEqual(paths, Array(3).fill("/mill/v1/backends"));
});

test("Retry-After is honoured until the retries run out", async (t) => {
  const { url, paths } = await server(t, problem(429, { "Retry-After": "1" }));
  const start = performance.now();
  await assert.rejects(new Client({ url, retries: 1 }).backends(), BusyError);
  assert(performance.now() - start >= 1000);
  assert.equal(paths.length, 2);
});

test("a refusal, a fault and a long Retry-After are not tried again", async (t) => {
  for (const answer of [problem(422), problem(500), problem(503, { "Retry-After": "3600" })]) {
    const { url, paths } = await server(t, answer);
    await assert.rejects(new Client({ url }).backends(), { code: "some-cause", message: "why" });
    assert.equal(paths.length, 1);
  }
});

test("silence times out, before the headers and after them", async (t) => {
  const stalled: Answer = (response) => response.writeHead(200).write("part");
  for (const answer of [() => {}, stalled]) {
    const { url } = await server(t, answer);
    await assert.rejects(
      new Client({ url, timeoutMs: 200, retries: 0 }).objects.download("obj_1"),
      (error) => error instanceof UnreachableError && error.message.includes("timed out"),
    );
  }
});

test("a download that is cut short is fetched again whole", async (t) => {
  const cut: Answer = (response) =>
    response.writeHead(200, { "Content-Length": 4 }).write("ab", () => response.destroy());
  const { url } = await server(t, cut, (response) => response.end("abcd"));
  const bytes = await new Client({ url }).objects.download("obj_1");
  assert.equal(new TextDecoder().decode(bytes), "abcd");
});

test("an abort ends the wait between tries", async (t) => {
  const stop = new AbortController();
  const { url, paths } = await server(t, (response) => {
    problem(503, { "Retry-After": "60" })(response);
    setTimeout(() => stop.abort(), 100);
  });
  await assert.rejects(new Client({ url }).backends({ signal: stop.signal }), {
    name: "AbortError",
  });
  assert.equal(paths.length, 1);
});

test("another site's page is not taken for a reply", async (t) => {
  const { url } = await server(t, (response) => response.end("<html>"));
  await assert.rejects(new Client({ url }).backends(), ServiceError);
});

test("bad settings are refused at once", () => {
  assert.throws(() => new Client({ url: "ftp://127.0.0.1" }), { code: "invalid-url" });
  assert.throws(() => new Client({ apiKey: "cm_“pasted”" }), { code: "invalid-api-key" });
});
