/** Handing in jobs, and waiting for them. */

import { bytesToHex, randomBytes } from "@noble/hashes/utils.js";
import { type Filters, idOf, type Job, type JobRequest, type Reference } from "./models.js";
import { paged } from "./paging.js";
import type { Abortable, Transport } from "./transport.js";
import { Waiting, type WaitOptions } from "./waiting.js";

export interface SubmitOptions extends Abortable {
  /** Retries never run a job twice. Give a key of your own to keep that across restarts. */
  idempotencyKey?: string;
}

export class Jobs {
  readonly #http: Transport;

  constructor(http: Transport) {
    this.#http = http;
  }

  /** Hands in a job and returns at once. */
  submit(request: JobRequest, options: SubmitOptions = {}): Promise<Job> {
    return this.#http.json("post /v1/jobs", { json: request, ...once(options) });
  }

  /** Hands in a job and waits for it, as `submit` and `wait` do. */
  async run(request: JobRequest, options: SubmitOptions & WaitOptions = {}): Promise<Job> {
    const waiting = new Waiting(this.#http, options);
    const call = { json: request, ...once(options), ...waiting.hold() };
    return waiting.follow(await this.#http.json("post /v1/jobs", call));
  }

  /** The job once it has succeeded. Throws `JobError` or `WaitTimeoutError` otherwise. */
  async wait(job: Reference, options: WaitOptions = {}): Promise<Job> {
    const waiting = new Waiting(this.#http, options);
    return waiting.follow(await waiting.look(job));
  }

  /** Hands in many jobs, all or none, and returns at once. */
  async submitBatch(requests: JobRequest[], options: SubmitOptions = {}): Promise<Job[]> {
    const call = { json: { jobs: requests }, ...once(options) };
    return (await this.#http.json("post /v1/batches", call)).jobs;
  }

  /** Hands in many jobs, all or none, and returns them once each has ended, well or not. */
  async runBatch(
    requests: JobRequest[],
    options: SubmitOptions & WaitOptions = {},
  ): Promise<Job[]> {
    const waiting = new Waiting(this.#http, options);
    const call = { json: { jobs: requests }, ...once(options), ...waiting.hold() };
    let batch = await this.#http.json("post /v1/batches", call);
    const path = { batch_id: batch.id };
    while (waiting.goesOn(batch.jobs)) {
      batch = await this.#http.json("get /v1/batches/{batch_id}", { path, ...waiting.hold() });
    }
    return batch.jobs;
  }

  /** The job as it is now. */
  get(job: Reference, { signal }: Abortable = {}): Promise<Job> {
    return this.#http.json("get /v1/jobs/{job_id}", { path: { job_id: idOf(job) }, signal });
  }

  /** Stops a job. One that has ended is left as it is. */
  cancel(job: Reference, { signal }: Abortable = {}): Promise<Job> {
    const path = { job_id: idOf(job) };
    return this.#http.json("post /v1/jobs/{job_id}/cancel", { path, signal });
  }

  /** Your jobs, newest first. Pages are fetched as they are needed. */
  list({ signal, ...filters }: Filters<"/v1/jobs"> & Abortable = {}) {
    return paged<Job>((page) =>
      this.#http.json("get /v1/jobs", { query: { ...filters, ...page }, signal }),
    );
  }
}

function once({ idempotencyKey, signal }: SubmitOptions): SubmitOptions {
  return { idempotencyKey: idempotencyKey || bytesToHex(randomBytes(16)), signal };
}
