/**
 * Recognition of secret keys, so that none is ever sent. It follows `ciphermill_core.secrecy`, and
 * looks only at headers, so a key that is cut off or joined to other objects is caught too.
 */

import { Unzlib } from "fflate";
import { Decompress as Unzstd } from "fzstd";
import { InvalidInputError } from "./errors.js";

const SEAL_MAGIC = [0x5e, 0xa1, 0x10];
const SEAL_HEADER_BYTES = 16;
// A plaintext's body: the parameters' id, a length, a scale, then the header of its array.
const ID_BYTES = 32;
const SCALE_AT = 40;
const ARRAY_AT = 48;
// The bits of 1.0, which is no CKKS plaintext's scale.
const SCALE_OF_ONE = 0x3ff * 2 ** 52;
// Enough compressed bytes to yield those fields. zstd yields only whole blocks, of up to 128 KiB.
const ZLIB_BYTES = 1 << 12;
const ZSTD_BYTES = (1 << 17) + 64;
const MAX_JOINED_OBJECTS = 64;
const MAX_SAFETENSORS_HEADER_BYTES = 1 << 16;
const HEAD_BYTES = 256;
const MAX_TEXT_BYTES = 1 << 20;
// A TenSEAL context has its secret key after the public one, whose base64 takes up to 11 MiB.
const MAX_TENSEAL_BASE64_BYTES = 16 << 20;
const MAX_PROTOBUF_FIELDS = 16;

/**
 * SEAL's secret key has the layout of a plaintext in NTT form with a scale of 1. `plaintext` is the
 * owner's word that this is one.
 */
export async function refuseSecrets(given: Blob, plaintext: boolean): Promise<void> {
  const data = (await writtenHead(given)) ?? given;
  if (await isOurSecretKey(data)) throw refusal("this is a secret key");
  if (await isPrivateTensealContext(data)) throw refusal("this TenSEAL context holds a secret key");
  if (!plaintext && (await holdsNttPlaintext(data))) {
    throw refusal(
      "this looks like a SEAL secret key (if it is a plaintext in NTT form, upload it with " +
        'kind: "plaintext")',
    );
  }
}

async function isOurSecretKey(data: Blob): Promise<boolean> {
  const length = word(await read(data, 0, 8), 0);
  if (length > MAX_SAFETENSORS_HEADER_BYTES) return false;
  return /"kind"\s*:\s*"\w+\.secret_key"/.test(await data.slice(8, 8 + length).text());
}

/** Ways to spell bytes out in text: where each starts, and how to read it. */
const SPELLINGS: [RegExp, (text: string) => Uint8Array<ArrayBuffer>][] = [
  [/\[\s*-?\d{1,3}\s*,|"0"\s*:\s*\d/, fromByteArray],
  [/[\w+/-]{16}/, fromBase64],
  [/[\w+/-]{16}/, fromHex],
  [/XqEQ/, fromBase64],
];

/** The first bytes of a known library's object, if this is text that spells one out. */
async function writtenHead(data: Blob): Promise<Blob | null> {
  const textOf = async (bytes: number) => (await data.slice(0, bytes).text()).replaceAll("\0", "");
  if (hasMagic(await read(data, 0, SEAL_MAGIC.length), 0)) return null;
  const head = await textOf(HEAD_BYTES);
  for (const [pattern, decode] of SPELLINGS) {
    const start = head.search(pattern);
    if (start < 0) continue;
    const first = decode(head.slice(start));
    const tenseal = first[0] === 0x0a && hasMagic(first, varint(first, 1)[1]);
    const ours = String.fromCharCode(...first.subarray(8)).startsWith('{"__metadata__"');
    if (!(tenseal || ours || hasMagic(first, 0))) continue;
    const limit = tenseal && decode === fromBase64 ? MAX_TENSEAL_BASE64_BYTES : MAX_TEXT_BYTES;
    return new Blob([decode((await textOf(limit)).slice(start))]);
  }
  return null;
}

function fromBase64(text: string): Uint8Array<ArrayBuffer> {
  const joined = text.replace(/\\[nr]|[\s"'\\]/g, "");
  const letters = /^[\w+/-]*/.exec(joined)?.[0].replaceAll("-", "+").replaceAll("_", "/") ?? "";
  const binary = atob(letters.padEnd(4 * Math.ceil(letters.length / 4), "A"));
  const bytes = new Uint8Array(binary.length);
  for (let index = 0; index < binary.length; index++) bytes[index] = binary.charCodeAt(index);
  return bytes;
}

function fromHex(text: string): Uint8Array<ArrayBuffer> {
  const digits = /^[\da-f]*/i.exec(text.replace(/\s/g, ""))?.[0] ?? "";
  return Uint8Array.from(digits.match(/../g) ?? [], (pair) => Number.parseInt(pair, 16));
}

function fromByteArray(text: string): Uint8Array<ArrayBuffer> {
  return Uint8Array.from(text.match(/(?<!["\d])-?\d{1,3}(?![\d"])/g) ?? [], Number);
}

/** A context is a protobuf message: field 1 is SEAL's parameters, and field 3 the private part. */
async function isPrivateTensealContext(data: Blob): Promise<boolean> {
  for (let field = 0, at = 0; field < MAX_PROTOBUF_FIELDS && at < data.size; field++) {
    const head = await read(data, at, 16);
    const [tag = 0] = head;
    const [value, start] = varint(head, 1);
    if (field === 0 && !(tag === 0x0a && hasMagic(head, start))) return false;
    if (tag === 0x1a) return value > 0 && head[start] === 0x0a;
    at += start + ((tag & 7) === 2 ? value : 0);
  }
  return false;
}

async function holdsNttPlaintext(data: Blob): Promise<boolean> {
  for (let count = 0, at = 0; count < MAX_JOINED_OBJECTS; count++) {
    const header = await read(data, at, SEAL_HEADER_BYTES);
    if (!hasMagic(header, 0)) break;
    const end = at + Math.max(word(header, 8), SEAL_HEADER_BYTES);
    const body = await bodyHead(data.slice(at + SEAL_HEADER_BYTES, end), header[5]);
    // Where a plaintext has its scale, switching keys have a small count.
    const plaintext = hasMagic(body, ARRAY_AT) && word(body, SCALE_AT) === SCALE_OF_ONE;
    if (plaintext && body.subarray(0, ID_BYTES).some(Boolean)) return true;
    at = end;
  }
  return false;
}

async function bodyHead(stored: Blob, compression: number | undefined): Promise<Uint8Array> {
  if (!compression) return read(stored, 0, ARRAY_AT + SEAL_MAGIC.length);
  const zlib = compression === 1;
  const compressed = await read(stored, 0, zlib ? ZLIB_BYTES : ZSTD_BYTES);
  let head: Uint8Array = new Uint8Array();
  const keepFirst = (chunk: Uint8Array) => {
    if (!head.length) head = chunk;
  };
  try {
    (zlib ? new Unzlib(keepFirst) : new Unzstd(keepFirst)).push(compressed);
  } catch {
    // What came out before the damage is all there is to judge. The service names the damage.
  }
  return head;
}

async function read(data: Blob, start: number, length: number): Promise<Uint8Array> {
  return new Uint8Array(await data.slice(start, start + length).arrayBuffer());
}

function hasMagic(bytes: Uint8Array, at: number): boolean {
  return SEAL_MAGIC.every((byte, index) => bytes[at + index] === byte);
}

/** A little-endian u64, rounded above 2^53. */
function word(bytes: Uint8Array, at: number): number {
  return bytes.subarray(at, at + 8).reduceRight((sum, byte) => sum * 256 + byte, 0);
}

/** Its value, and where it ends. */
function varint(bytes: Uint8Array, at: number): [number, number] {
  const digits = bytes.subarray(at);
  const length = digits.findIndex((byte) => byte < 0x80) + 1;
  const value = digits.subarray(0, length).reduceRight((sum, byte) => sum * 128 + (byte & 0x7f), 0);
  return [value, at + length];
}

function refusal(finding: string): InvalidInputError {
  return new InvalidInputError("secret-key", `${finding}; secret keys stay with their owner`);
}
