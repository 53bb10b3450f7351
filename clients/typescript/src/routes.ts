/** Ties each call to its route in the generated schema, so that `tsc` checks both directions. */

import type { paths } from "./schema.js";

type Method = "get" | "post" | "delete";

/** Such as "get /v1/jobs/{job_id}". */
export type Route = {
  [P in keyof paths]: { [M in Method]: paths[P][M] extends object ? `${M} ${P}` : never }[Method];
}[keyof paths];

type Operation<R extends Route> =
  R extends `${infer M extends Method} ${infer P extends keyof paths}`
    ? NonNullable<paths[P][M]>
    : never;

type Json<T> = T extends { content: { "application/json": infer Body } } ? Body : never;
type Responses<R extends Route> = Operation<R>["responses"];

export type Reply<R extends Route> = Json<Responses<R>[keyof Responses<R> & (200 | 201 | 202)]>;

export type Arguments<R extends Route> = Pick<Operation<R>["parameters"], "path" | "query"> & {
  json?: Json<Operation<R>["requestBody"]>;
};
