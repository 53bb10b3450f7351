/** Requests over `fetch`, with timeouts and retries. */

import { fromProblem, InvalidInputError, ServiceError, UnreachableError } from "./errors.js";
import { FRAMES, unframed } from "./frames.js";
import type { Bytes, Problem } from "./models.js";
import type { Arguments, Reply, Route } from "./routes.js";

const DEFAULT_URL = "http://127.0.0.1:8000";
const FIRST_BACKOFF_MS = 250;
const MAX_BACKOFF_MS = 60_000;
// A longer timer would fire at once.
const MAX_TIMER_MS = 2 ** 31 - 1;
// `fetch` does not report an upload's progress, so a body is given the time of a slow link.
const SLOW_BYTES_PER_MS = 100;

export interface ClientOptions {
  /** In Node, `CIPHERMILL_URL` by default. Otherwise http://127.0.0.1:8000. */
  url?: string;
  /** In Node, `CIPHERMILL_API_KEY` by default. */
  apiKey?: string;
  /** Bounds each silence of the service. 60,000 by default. */
  timeoutMs?: number;
  /** How many more tries a request gets if the connection fails or the service asks. 4 by default. */
  retries?: number;
  /** Stands in for the global `fetch`, for a proxy or for tracing. */
  fetch?: typeof fetch;
}

export interface Abortable {
  /** Makes the call reject with the signal's reason. A job already handed in goes on. */
  signal?: AbortSignal;
}

interface Extras extends Abortable {
  body?: Blob;
  idempotencyKey?: string;
  /** How long the service may hold its answer back for a job's end. */
  holdMs?: number;
}

interface Call extends Extras {
  path?: Record<string, string>;
  query?: Record<string, unknown>;
  json?: unknown;
}

interface Answer {
  response: Response;
  content: Bytes;
}

export class Transport {
  readonly #url: string;
  readonly #apiKey: string;
  readonly #timeoutMs: number;
  readonly #retries: number;
  readonly #fetch: typeof fetch;

  constructor(options: ClientOptions) {
    const { process } = globalThis as { process?: { env?: Record<string, string | undefined> } };
    this.#url = baseUrl(options.url || process?.env?.CIPHERMILL_URL || DEFAULT_URL);
    this.#apiKey = (options.apiKey || process?.env?.CIPHERMILL_API_KEY || "").trim();
    requirePrintable(this.#apiKey, "invalid-api-key", "the API key");
    this.#timeoutMs = options.timeoutMs ?? 60_000;
    this.#retries = options.retries ?? 4;
    const send = options.fetch;
    this.#fetch = (...given) => (send ?? fetch)(...given);
  }

  async json<R extends Route>(route: R, call: Arguments<R> & Extras): Promise<Reply<R>> {
    return this.#parse(await this.#send(route, call as Call), "application/json") as Reply<R>;
  }

  async bytes<R extends Route>(route: R, call: Arguments<R> & Extras): Promise<Bytes> {
    return (await this.#send(route, call as Call)).content;
  }

  /** The frames of a reply that has them, or else its JSON. */
  async framesOrJson<R extends Route>(
    route: R,
    call: Arguments<R> & Extras,
  ): Promise<Bytes[] | Reply<R>> {
    const answer = await this.#send(route, call as Call);
    if (answer.response.headers.get("Content-Type") === FRAMES)
      return [...unframed(answer.content)];
    return this.#parse(answer, "application/json") as Reply<R>;
  }

  async #send(route: Route, call: Call): Promise<Answer> {
    const [url, init] = this.#request(route, call);
    const firstWordMs = (call.holdMs ?? 0) + (init.body?.size ?? 0) / SLOW_BYTES_PER_MS;
    for (let attempt = 0; ; attempt++) {
      const mayRetry = attempt < this.#retries;
      const answer = await this.#exchange(url, init, firstWordMs, call.signal).catch((cause) => {
        call.signal?.throwIfAborted();
        if (!mayRetry) throw this.#unreachable(cause);
      });
      if (answer?.response.ok) return answer;
      const askedMs = answer ? retryAfterMs(answer.response) : 0;
      if (answer && !(mayRetry && askedMs <= MAX_BACKOFF_MS)) {
        throw fromProblem(this.#parse(answer, "application/problem+json") as Problem);
      }
      const backoffMs = Math.min(MAX_BACKOFF_MS, FIRST_BACKOFF_MS * 2 ** attempt);
      await sleep(askedMs + backoffMs * (0.5 + Math.random() / 2), call.signal);
    }
  }

  #request(route: Route, call: Call): [URL, RequestInit & { body?: Blob }] {
    const [method = "", template = ""] = route.split(" ");
    const path = template.replace(/{(\w+)}/g, (_, name) => pathSegment(call.path?.[name]));
    const url = new URL(this.#url + path);
    for (const [name, value] of Object.entries(call.query ?? {})) {
      if (value !== undefined && value !== null) url.searchParams.set(name, String(value));
    }
    const headers: Record<string, string> = {};
    if (this.#apiKey) headers.Authorization = `Bearer ${this.#apiKey}`;
    if (call.holdMs) headers.Prefer = `wait=${(call.holdMs / 1000).toFixed(3)}`;
    if (call.idempotencyKey) {
      requirePrintable(call.idempotencyKey, "invalid-request", "the idempotency key");
      headers["Idempotency-Key"] = call.idempotencyKey;
    }
    const body = call.json
      ? new Blob([JSON.stringify(call.json)], { type: "application/json" })
      : call.body;
    // Where it may follow a redirect, Node keeps a copy of the whole body.
    return [url, { method: method.toUpperCase(), headers, body, redirect: "error" }];
  }

  async #exchange(url: URL, init: RequestInit, extraMs: number, signal?: AbortSignal) {
    const silence = new AbortController();
    let timer: ReturnType<typeof setTimeout> | undefined;
    const allow = (ms: number) => {
      clearTimeout(timer);
      const expire = () => silence.abort(new Error("timed out"));
      timer = setTimeout(expire, Math.min(ms, MAX_TIMER_MS));
    };
    try {
      allow(this.#timeoutMs + extraMs);
      const either = signal ? AbortSignal.any([signal, silence.signal]) : silence.signal;
      const response = await this.#fetch(url, { ...init, signal: either });
      const watched = new TransformStream({
        start: () => allow(this.#timeoutMs),
        transform: (chunk, output) => {
          allow(this.#timeoutMs);
          output.enqueue(chunk);
        },
      });
      const content = await new Response(response.body?.pipeThrough(watched)).arrayBuffer();
      return { response, content: new Uint8Array(content) };
    } finally {
      clearTimeout(timer);
    }
  }

  #parse({ response, content }: Answer, mediaType: string): unknown {
    try {
      const found = response.headers.get("Content-Type");
      if (!found?.startsWith(mediaType)) throw new TypeError(`its content type is ${found}`);
      return JSON.parse(new TextDecoder().decode(content));
    } catch (cause) {
      const detail = `${this.#url} answered ${response.status}, but not as Ciphermill does`;
      throw new ServiceError("unexpected-reply", detail, { cause });
    }
  }

  #unreachable(cause: Error): UnreachableError {
    const why = (cause.cause instanceof Error && cause.cause.message) || cause.message;
    // A browser hides from the page whether it was the network or CORS that failed.
    const cors = "location" in globalThis ? ", with this origin in CIPHERMILL_ALLOWED_ORIGINS" : "";
    const detail = `no answer from ${this.#url} (${why}); is \`ciphermill serve\` running there${cors}?`;
    return new UnreachableError("unreachable", detail, { cause });
  }
}

function baseUrl(given: string): string {
  const text = given.includes("://") ? given.trim() : `http://${given.trim()}`;
  const url = URL.canParse(text) ? new URL(text) : null;
  if (!url || !/^https?:$/.test(url.protocol)) {
    throw new InvalidInputError("invalid-url", `${JSON.stringify(given)} is not an HTTP URL`);
  }
  return url.origin + url.pathname.replace(/\/+$/, "");
}

/** No escape keeps "" or ".." from naming another route, so only an id's characters pass. */
function pathSegment(id: string | undefined): string {
  if (typeof id === "string" && /^[\w-]{1,64}$/.test(id)) return id;
  throw new InvalidInputError("invalid-id", `"${String(id).slice(0, 64)}" is not an id`);
}

function requirePrintable(value: string, code: string, what: string): void {
  if (/[^ -~]/.test(value)) {
    throw new InvalidInputError(code, `${what} has a character that is not printable ASCII`);
  }
}

/** The least wait before another try. Infinity where trying again would not help. */
function retryAfterMs({ headers, status }: Response): number {
  const asked = headers.get("Retry-After");
  if (asked === null) return [502, 503, 504].includes(status) ? 0 : Infinity;
  return /^\d+$/.test(asked) ? Number(asked) * 1000 : Infinity;
}

function sleep(ms: number, signal?: AbortSignal): Promise<void> {
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    const abort = () => {
      clearTimeout(timer);
      reject(signal?.reason);
    };
    const timer = setTimeout(() => {
      signal?.removeEventListener("abort", abort);
      resolve();
    }, ms);
    signal?.addEventListener("abort", abort, { once: true });
  });
}
