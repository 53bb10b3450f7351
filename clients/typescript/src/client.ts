import { Compute } from "./compute.js";
import { Jobs } from "./jobs.js";
import type { Backend, Bytes, Job, Schemas, Source } from "./models.js";
import { Objects } from "./objects.js";
import { type Abortable, type ClientOptions, Transport } from "./transport.js";
import type { WaitOptions } from "./waiting.js";

export interface Multiplication
  extends Pick<Schemas["FvMultiplyRequest"], "backend" | "profile" | "format"> {
  params: Source;
  relinKeys: Source;
  pairs: readonly (readonly [Source, Source])[];
}

export class Client {
  readonly objects: Objects;
  readonly jobs: Jobs;
  readonly #http: Transport;
  readonly #compute: Compute;

  constructor(options: ClientOptions = {}) {
    this.#http = new Transport(options);
    this.objects = new Objects(this.#http);
    this.jobs = new Jobs(this.#http);
    this.#compute = new Compute(this.#http, this.objects, this.jobs);
  }

  /** What can run on the service, and why the rest cannot. */
  async backends({ signal }: Abortable = {}): Promise<Backend[]> {
    return (await this.#http.json("get /v1/backends", { signal })).backends;
  }

  /**
   * The relinearised product of each pair of SEAL ciphertexts, in the scheme that `params` names.
   * CKKS products are rescaled too. The parameters and keys stay on the service for the next call;
   * the operands and products do not.
   */
  async multiply(
    { params, relinKeys, pairs, backend, profile, format }: Multiplication,
    options: WaitOptions = {},
  ): Promise<{ products: Bytes[]; job: Job }> {
    const { signal } = options;
    const [storedParams, storedKeys] = await Promise.all([
      this.objects.uploadOnce(params, { kind: "params", signal }),
      this.objects.uploadOnce(relinKeys, { kind: "relin_keys", signal }),
    ]);
    const operands = [...new Set(pairs.flat())];
    const places = new Map(operands.map((operand, index) => [operand, index]));
    const { outputs, job } = await this.#compute.run(
      operands,
      (ids) => ({
        ...products(
          storedParams.scheme,
          pairs.map((pair) => pair.map((each) => ids[places.get(each) as number]) as Pair),
        ),
        params: storedParams.id,
        relin_keys: storedKeys.id,
        backend,
        profile,
        format,
      }),
      options,
    );
    return { products: outputs, job };
  }
}

type Pair = [string, string];

/** The part of a request that multiplies pairs. Only FV has an operation of its own for that. */
function products(scheme: string | null, pairs: Pair[]) {
  if (scheme !== "bgv" && scheme !== "ckks") return { op: "fv.multiply" as const, pairs };
  const circuit = pairs.map((_, i) => ({
    out: `product ${i}`,
    op: "multiply" as const,
    args: [`a${i}`, `b${i}`],
  }));
  const inputs = pairs.flatMap(([a, b], i) => [[`a${i}`, a] as const, [`b${i}`, b] as const]);
  return {
    op: `${scheme}.evaluate` as const,
    inputs: Object.fromEntries(inputs),
    circuit,
    outputs: circuit.map(({ out }) => out),
    manage_levels: true,
  };
}
