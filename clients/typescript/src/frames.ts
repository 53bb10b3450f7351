/** Bodies that hold several objects, each after its length as a little-endian u64. */

import type { Bytes } from "./models.js";

export const FRAMES = "application/vnd.ciphermill.frames";
const HEADER_BYTES = 8;

export function framed(blobs: readonly Blob[]): Blob {
  const parts = blobs.flatMap((blob) => {
    const header = new DataView(new ArrayBuffer(HEADER_BYTES));
    header.setBigUint64(0, BigInt(blob.size), true);
    return [header, blob];
  });
  return new Blob(parts, { type: FRAMES });
}

/** Copies, so that each has a `buffer` of its own. */
export function* unframed(frames: Bytes): Generator<Bytes> {
  const view = new DataView(frames.buffer);
  for (let at = 0; at < frames.length; ) {
    const start = at + HEADER_BYTES;
    at = start + Number(view.getBigUint64(at, true));
    yield frames.slice(start, at);
  }
}
