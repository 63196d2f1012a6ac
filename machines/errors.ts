export type ErrorCode =
  | 'invalid-options'
  | 'invalid-tool'
  | 'invalid-response'
  | 'stale-request'
  | 'tool-missing'
  | 'run-exists'
  | 'run-not-found'
  | 'run-busy'
  | 'lease-lost'
  | 'store-failed'
  | 'temporal-failed'
  | 'corrupt-journal'
  | 'newer-journal';

/** Misuse, or a store that fails. A run that falls short is a result, never an error. */
export class PlanchartError extends Error {
  override readonly name = 'PlanchartError';
  readonly code: ErrorCode;
  /** The run that it concerns, where there is one. */
  runId: string | undefined;

  constructor(code: ErrorCode, message: string, options: { cause?: unknown; runId?: string } = {}) {
    super(message, 'cause' in options ? { cause: options.cause } : {});
    this.code = code;
    this.runId = options.runId;
  }
}
