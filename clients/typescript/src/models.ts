/** Short names for the generated types. */

import type { components, paths } from "./schema.js";

export type Schemas = components["schemas"];

export type Backend = Schemas["BackendInfo"];
export type Job = Schemas["Job"];
export type JobRequest = Schemas["AnyJobRequest"];
export type Metrics = Schemas["Metrics"];
export type Problem = Schemas["Problem"];
export type StoredObject = Schemas["ObjectInfo"];

/** The filters of a route that lists in pages. */
export type Filters<P extends "/v1/jobs" | "/v1/objects"> = Omit<
  NonNullable<paths[P]["get"]["parameters"]["query"]>,
  "cursor" | "limit"
>;
export type Kind = NonNullable<Filters<"/v1/objects">["kind"]>;

export type Bytes = Uint8Array<ArrayBuffer>;
/** An object's contents. A string is sent as UTF-8, which suits node-seal's base64. */
export type Source = Uint8Array | ArrayBuffer | Blob | string;
/** A stored object or a job, or its id. */
export type Reference = string | { id: string };

export function idOf(reference: Reference): string {
  return typeof reference === "string" ? reference : reference.id;
}
