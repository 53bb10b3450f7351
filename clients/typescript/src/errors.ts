/** The one family of errors that the client throws. */

import type { Job, Problem } from "./models.js";

interface Causes extends ErrorOptions {
  problem?: Problem | null;
}

export class CiphermillError extends Error {
  override name = "CiphermillError";
  /** A stable name for the cause. */
  readonly code: string;
  /** The service's document, if it sent one. */
  readonly problem: Problem | null;

  constructor(code: string, detail: string, { problem = null, ...options }: Causes = {}) {
    super(problem?.field ? `${problem.field}: ${detail}` : detail, options);
    this.code = code;
    this.problem = problem;
  }
}

/** The client or the service refused what it was given. */
export class InvalidInputError extends CiphermillError {
  override name = "InvalidInputError";

  /** A worker checks a large circuit, so a `JobError` whose cause is the input is one too. */
  static override [Symbol.hasInstance](value: unknown): boolean {
    // biome-ignore lint/complexity/noThisInStatic: subclasses inherit this method
    const { prototype } = this;
    const problem = value instanceof JobError && value.problem;
    return Object.prototype.isPrototypeOf.call(
      prototype,
      problem ? fromProblem(problem) : (value as object),
    );
  }
}

/** The input is past one of the service's limits. */
export class TooLargeError extends InvalidInputError {
  override name = "TooLargeError";
}

/** No object or job of yours has that id. */
export class NotFoundError extends CiphermillError {
  override name = "NotFoundError";
}

/** The API key is missing, wrong or revoked. */
export class AuthenticationError extends CiphermillError {
  override name = "AuthenticationError";
}

/** The service asked for a later try, and the retries ran out. */
export class BusyError extends CiphermillError {
  override name = "BusyError";
}

/** The service failed, or did not answer as Ciphermill does. */
export class ServiceError extends CiphermillError {
  override name = "ServiceError";
}

/** The connection failed or timed out, and the retries ran out. */
export class UnreachableError extends CiphermillError {
  override name = "UnreachableError";
}

/** A job failed or was cancelled. */
export class JobError extends CiphermillError {
  override name = "JobError";

  constructor(readonly job: Job) {
    const cause = job.error ? `: ${job.error.detail}` : "";
    super(job.error?.code ?? job.status, `${job.id} ${job.status}${cause}`, { problem: job.error });
  }
}

/** A job had not ended in the time allowed. It goes on, and can be waited for again. */
export class WaitTimeoutError extends CiphermillError {
  override name = "WaitTimeoutError";

  constructor(readonly job: Job) {
    super("wait-timeout", `${job.id} is still ${job.status}`);
  }
}

const BY_STATUS: Record<number, typeof CiphermillError> = {
  401: AuthenticationError,
  403: AuthenticationError,
  404: NotFoundError,
  413: TooLargeError,
  429: BusyError,
  503: BusyError,
  507: BusyError,
};

export function fromProblem(problem: Problem): CiphermillError {
  const Kind =
    BY_STATUS[problem.status] ?? (problem.status < 500 ? InvalidInputError : ServiceError);
  return new Kind(problem.code, problem.detail, { problem });
}
