export { Client, type Multiplication } from "./client.js";
export {
  AuthenticationError,
  BusyError,
  CiphermillError,
  InvalidInputError,
  JobError,
  NotFoundError,
  ServiceError,
  TooLargeError,
  UnreachableError,
  WaitTimeoutError,
} from "./errors.js";
export type { SubmitOptions } from "./jobs.js";
export type {
  Backend,
  Bytes,
  Job,
  JobRequest,
  Kind,
  Metrics,
  Problem,
  Reference,
  Source,
  StoredObject,
} from "./models.js";
export type { UploadOptions } from "./objects.js";
export type { components, paths } from "./schema.js";
export type { Abortable, ClientOptions } from "./transport.js";
export type { WaitOptions } from "./waiting.js";
