/** Waiting for jobs to end. */

import { JobError, WaitTimeoutError } from "./errors.js";
import { idOf, type Job, type Reference } from "./models.js";
import type { Abortable, Transport } from "./transport.js";

// The service answers the moment a job ends, so this sets only how often progress is seen.
const POLL_MS = 1000;

export interface WaitOptions extends Abortable {
  /** When to throw `WaitTimeoutError`. Never, by default. */
  waitMs?: number;
  /** Called about once a second while work remains, with the share that is done. */
  onProgress?: (share: number) => void;
}

export class Waiting {
  readonly #http: Transport;
  readonly #options: WaitOptions;
  readonly #deadline: number;

  constructor(http: Transport, options: WaitOptions) {
    this.#http = http;
    this.#options = options;
    this.#deadline = performance.now() + (options.waitMs ?? Infinity);
  }

  hold() {
    const holdMs = Math.max(0, Math.min(POLL_MS, this.#deadline - performance.now()));
    return { holdMs, signal: this.#options.signal };
  }

  /** The job once it has ended, or as it is after one hold. */
  look(job: Reference): Promise<Job> {
    const path = { job_id: idOf(job) };
    return this.#http.json("get /v1/jobs/{job_id}", { path, ...this.hold() });
  }

  /** The job once it has succeeded. */
  async follow(first: Job): Promise<Job> {
    let job = first;
    while (this.goesOn([job])) job = await this.look(job);
    if (job.status !== "succeeded") throw new JobError(job);
    return job;
  }

  /** Whether any job is still open. Throws if one is and the time is up. */
  goesOn(jobs: Job[]): boolean {
    const open = jobs.filter((job) => job.ended_at === null);
    if (!open[0]) return false;
    if (performance.now() >= this.#deadline) throw new WaitTimeoutError(open[0]);
    const left = open.reduce((sum, job) => sum + 1 - job.progress, 0);
    this.#options.onProgress?.(1 - left / jobs.length);
    return true;
  }
}
