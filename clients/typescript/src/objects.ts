/** Uploads and downloads. */

import { sha256 } from "@noble/hashes/sha2.js";
import { bytesToHex } from "@noble/hashes/utils.js";
import { InvalidInputError } from "./errors.js";
import { framed, unframed } from "./frames.js";
import {
  type Bytes,
  type Filters,
  idOf,
  type Kind,
  type Reference,
  type Source,
  type StoredObject,
} from "./models.js";
import { paged } from "./paging.js";
import { refuseSecrets } from "./secrecy.js";
import type { Abortable, Transport } from "./transport.js";

const OBJECTS_A_REQUEST = 16_384;
const HASH_CHUNK_BYTES = 1 << 22;

export interface UploadOptions extends Abortable {
  /** Has the service check at once that it is this kind of object. */
  kind?: Kind;
  /** Seconds until the service deletes it. */
  expiresIn?: number;
}

/** No upload sends a byte of a secret key whose format `refuseSecrets` knows. */
export class Objects {
  readonly #http: Transport;

  constructor(http: Transport) {
    this.#http = http;
  }

  async upload(source: Source, options: UploadOptions = {}): Promise<StoredObject> {
    return this.#store(await publicBlob(source, options.kind), options);
  }

  /** Uploads an object, unless you already have a copy on the service that never expires. */
  async uploadOnce(
    source: Source,
    { kind, signal }: Omit<UploadOptions, "expiresIn"> = {},
  ): Promise<StoredObject> {
    const body = await publicBlob(source, kind);
    const query = { sha256: await digest(body) };
    const { items } = await this.#http.json("get /v1/objects", { query, signal });
    const held = items.find((item) => item.expires_at === null && (!kind || item.kind === kind));
    return held ?? this.#store(body, { kind, signal });
  }

  /** Uploads many objects in one request. */
  async uploadMany(
    sources: readonly Source[],
    { kind, expiresIn, signal }: UploadOptions = {},
  ): Promise<StoredObject[]> {
    const blobs = [];
    for (const source of sources) blobs.push(await publicBlob(source, kind));
    const stored = [];
    for (const group of groups(blobs)) {
      const body = framed(group);
      const query = { kind, expires_in: expiresIn };
      const { items } = await this.#http.json("post /v1/objects/upload", { query, body, signal });
      stored.push(...items);
    }
    return stored;
  }

  download(object: Reference, { signal }: Abortable = {}): Promise<Bytes> {
    const path = { object_id: idOf(object) };
    return this.#http.bytes("get /v1/objects/{object_id}", { path, signal });
  }

  /** Downloads many objects in one request. */
  async downloadMany(objects: readonly Reference[], { signal }: Abortable = {}): Promise<Bytes[]> {
    const contents = [];
    for (const ids of groups(objects.map(idOf))) {
      const frames = await this.#http.bytes("post /v1/objects/download", { json: { ids }, signal });
      contents.push(...unframed(frames));
    }
    return contents;
  }

  /** Removes objects. Those already gone are ignored. */
  async delete(objects: readonly Reference[], { signal }: Abortable = {}): Promise<void> {
    for (const ids of groups(objects.map(idOf))) {
      await this.#http.bytes("post /v1/objects/delete", { json: { ids }, signal });
    }
  }

  /** What the service knows of an object. */
  info(object: Reference, { signal }: Abortable = {}): Promise<StoredObject> {
    const path = { object_id: idOf(object) };
    return this.#http.json("get /v1/objects/{object_id}/info", { path, signal });
  }

  /** Your objects, newest first. Pages are fetched as they are needed. */
  list({ signal, ...filters }: Filters<"/v1/objects"> & Abortable = {}) {
    return paged<StoredObject>((page) =>
      this.#http.json("get /v1/objects", { query: { ...filters, ...page }, signal }),
    );
  }

  #store(body: Blob, { kind, expiresIn, signal }: UploadOptions): Promise<StoredObject> {
    const query = { kind, expires_in: expiresIn };
    return this.#http.json("post /v1/objects", { query, body, signal });
  }
}

/** A Blob cannot change, so what was checked is what every try sends. */
export async function publicBlob(source: Source, kind?: Kind): Promise<Blob> {
  const type = "application/octet-stream";
  const bytes = ArrayBuffer.isView(source) || source instanceof ArrayBuffer;
  if (!(bytes || source instanceof Blob || typeof source === "string")) {
    const detail = "expected bytes, a Blob or a string; for a SEAL object, pass its saveArray()";
    throw new InvalidInputError("wrong-type", detail);
  }
  const blob = new Blob([source as BlobPart], { type });
  await refuseSecrets(blob, kind === "plaintext");
  return blob;
}

/** `crypto.subtle` cannot hash in pieces, and pages served over plain HTTP lack it. */
async function digest(blob: Blob): Promise<string> {
  const hash = sha256.create();
  for (let at = 0; at < blob.size; at += HASH_CHUNK_BYTES) {
    hash.update(new Uint8Array(await blob.slice(at, at + HASH_CHUNK_BYTES).arrayBuffer()));
  }
  return bytesToHex(hash.digest());
}

function* groups<T>(items: readonly T[]): Generator<T[]> {
  for (let at = 0; at < items.length; at += OBJECTS_A_REQUEST) {
    yield items.slice(at, at + OBJECTS_A_REQUEST);
  }
}
