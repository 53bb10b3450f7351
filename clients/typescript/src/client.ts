import { Jobs, type WaitOptions } from "./jobs.js";
import type { Backend, Bytes, Job, Schemas, Source } from "./models.js";
import { Objects } from "./objects.js";
import { type Abortable, type ClientOptions, Transport } from "./transport.js";

// If `multiply` is cut short before it can tidy up, its operands expire by themselves.
const SCRATCH_S = 86_400;

export interface Multiplication extends Pick<Schemas["FvMultiplyRequest"], "backend" | "format"> {
  params: Source;
  relinKeys: Source;
  pairs: readonly (readonly [Source, Source])[];
}

export class Client {
  readonly objects: Objects;
  readonly jobs: Jobs;
  readonly #http: Transport;

  constructor(options: ClientOptions = {}) {
    this.#http = new Transport(options);
    this.objects = new Objects(this.#http);
    this.jobs = new Jobs(this.#http);
  }

  /** What can run on the service, and why the rest cannot. */
  async backends({ signal }: Abortable = {}): Promise<Backend[]> {
    return (await this.#http.json("get /v1/backends", { signal })).backends;
  }

  /**
   * The relinearised product of each pair of SEAL ciphertexts. The parameters and keys stay on the
   * service for the next call; the operands and products do not.
   */
  async multiply(
    { params, relinKeys, pairs, backend, format }: Multiplication,
    options: WaitOptions = {},
  ): Promise<{ products: Bytes[]; job: Job }> {
    const { signal } = options;
    const [storedParams, storedKeys] = await Promise.all([
      this.objects.uploadOnce(params, { kind: "params", signal }),
      this.objects.uploadOnce(relinKeys, { kind: "relin_keys", signal }),
    ]);
    const operands = [...new Set(pairs.flat())];
    const stored = await this.objects.uploadMany(operands, { expiresIn: SCRATCH_S, signal });
    const ids = new Map(stored.map(({ id }, index) => [operands[index], id]));
    let downloaded: string[] = [];
    try {
      const job = await this.jobs.run(
        {
          op: "fv.multiply",
          params: storedParams.id,
          relin_keys: storedKeys.id,
          pairs: pairs.map((pair) => pair.map((each) => ids.get(each)) as [string, string]),
          backend,
          format,
        },
        options,
      );
      const products = await this.objects.downloadMany(job.outputs, { signal });
      downloaded = job.outputs;
      return { products, job };
    } finally {
      // A failure to tidy up must not cost the caller the products, or hide the first error.
      await this.objects.delete([...stored, ...downloaded], { signal }).catch(() => {});
    }
  }
}
