/** Runs a job whose operands and outputs are not to be kept on the service. */

import { NotFoundError, TooLargeError } from "./errors.js";
import { framed } from "./frames.js";
import type { Jobs } from "./jobs.js";
import type { Bytes, Job, JobRequest, Source } from "./models.js";
import { type Objects, publicBlob } from "./objects.js";
import type { Abortable, Transport } from "./transport.js";
import { Waiting, type WaitOptions } from "./waiting.js";

// The service's default for `max_compute_bytes`. More than this is not worth sending twice.
const ONE_REQUEST_BYTES = 64 << 20;
// If a call is cut short before it can tidy up, its operands expire by themselves.
const SCRATCH_S = 86_400;

/** The job, given an id for each operand. */
type Describe = (ids: readonly string[]) => JobRequest;

interface Computed {
  outputs: Bytes[];
  job: Job;
}

export class Compute {
  readonly #http: Transport;
  readonly #objects: Objects;
  readonly #jobs: Jobs;
  #hasRoute = true;

  constructor(http: Transport, objects: Objects, jobs: Jobs) {
    this.#http = http;
    this.#objects = objects;
    this.#jobs = jobs;
  }

  /** In one request if the service allows, and otherwise through stored objects. */
  async run(operands: readonly Source[], describe: Describe, options: WaitOptions) {
    const blobs = [];
    for (const operand of operands) blobs.push(await publicBlob(operand));
    const request = describe(blobs.map((_, index) => `operand_${index}`));
    const body = framed([new Blob([JSON.stringify(request)]), ...blobs]);
    const fits = this.#hasRoute && body.size <= ONE_REQUEST_BYTES;
    const computed = fits && (await this.#inOneRequest(body, options));
    return computed || this.#throughStore(blobs, describe, options);
  }

  /** Null if the service is too old for the route, or the body too large. */
  async #inOneRequest(body: Blob, options: WaitOptions): Promise<Computed | null> {
    const waiting = new Waiting(this.#http, options);
    // With no wait in the request, the service would take its longest.
    const { holdMs, signal } = waiting.hold();
    const call = { body, signal, holdMs: Math.max(1, holdMs) };
    const reply = await this.#http.framesOrJson("post /v1/compute", call).catch((error) => {
      if (error instanceof NotFoundError) this.#hasRoute = false;
      else if (!(error instanceof TooLargeError && error.code === "call-too-large")) throw error;
      return null;
    });
    if (!reply) return null;
    if (!Array.isArray(reply)) {
      // It has outlasted the wait, and goes on as an ordinary job.
      try {
        return await this.#collect(await waiting.follow(reply), options);
      } finally {
        await this.#discard(reply.operands, options);
      }
    }
    const [text, ...outputs] = reply;
    return { outputs, job: await waiting.follow(JSON.parse(new TextDecoder().decode(text))) };
  }

  async #throughStore(blobs: Blob[], describe: Describe, options: WaitOptions): Promise<Computed> {
    const { signal } = options;
    const stored = await this.#objects.uploadMany(blobs, { expiresIn: SCRATCH_S, signal });
    const ids = stored.map(({ id }) => id);
    try {
      return await this.#collect(await this.#jobs.run(describe(ids), options), options);
    } finally {
      await this.#discard(ids, options);
    }
  }

  async #collect(job: Job, { signal }: Abortable): Promise<Computed> {
    const outputs = await this.#objects.downloadMany(job.outputs, { signal });
    await this.#discard(job.outputs, { signal });
    return { outputs, job };
  }

  /** A failure to tidy up must not cost the caller the outputs, or hide the first error. */
  async #discard(ids: readonly string[], { signal }: Abortable): Promise<void> {
    await this.#objects.delete(ids, { signal }).catch(() => {});
  }
}
