import { isObject, type Json, mapValues } from '../../machines/json.js';
import type { Failure, Fault } from '../../machines/run/events.js';
import { toJson } from './to-json.js';

// A registered symbol, so that the error is recognised when two copies of the package are installed.
const noEffect = Symbol.for('planchart.NoEffectError');

/** Thrown by a tool to say that the call certainly changed nothing. */
export class NoEffectError extends Error {
  override readonly name = 'NoEffectError';
  /** Trying again may help. Default: false, or true when `retryAfterMs` is given. */
  readonly transient: boolean;
  /** The least wait before the next attempt, in milliseconds. */
  readonly retryAfterMs: number | undefined;

  constructor(message: string, options: { transient?: boolean; retryAfterMs?: number; cause?: unknown } = {}) {
    super(message, 'cause' in options ? { cause: options.cause } : {});
    this.transient = options.transient ?? options.retryAfterMs !== undefined;
    this.retryAfterMs = options.retryAfterMs;
    Object.defineProperty(this, noEffect, { value: true });
  }
}

/** Reads a path from whatever was thrown, which may be null, or have getters that throw. */
function at(source: unknown, ...path: PropertyKey[]): unknown {
  try {
    return path.reduce((value, key) => (value as Record<PropertyKey, unknown> | undefined)?.[key], source);
  } catch {
    return undefined;
  }
}

const statusPaths = [
  ['status'],
  ['statusCode'],
  ['response', 'status'],
  ['response', 'statusCode'],
  ['$metadata', 'httpStatusCode'],
];

/** Only HTTP error statuses count: a failed child process has a `status` too. */
const statusOf = (error: unknown): number | undefined =>
  statusPaths
    .map((path) => at(error, ...path))
    .map((status) => (typeof status === 'string' ? Number(status) : status))
    .find((status): status is number => typeof status === 'number' && status >= 400 && status < 600);

function header(error: unknown, name: string): string | undefined {
  for (const headers of [at(error, 'headers'), at(error, 'responseHeaders'), at(error, 'response', 'headers')]) {
    const { json } = toJson(headers, { chars: 100_000, depth: 2 });
    const found = isObject(json) && Object.entries(json).find(([key]) => key.toLowerCase() === name);
    if (found && found[1] !== null && found[1] !== '') return String(found[1]);
  }
  return undefined;
}

function retryAfterOf(error: unknown, now: number): number | undefined {
  const given = at(error, 'retryAfterMs');
  const after = header(error, 'retry-after') ?? 'none';
  const waits = [
    typeof given === 'number' ? given : Number.NaN,
    Number(header(error, 'retry-after-ms')),
    Number(after) * 1000,
    // An HTTP date is in GMT even in the one form that does not say so.
    /\d:\d\d/.test(after) ? Date.parse(/:\d\d \d{4}$/.test(after) ? `${after} GMT` : after) - now : Number.NaN,
  ];
  const wait = waits.find(Number.isFinite);
  return wait === undefined ? undefined : Math.max(0, Math.ceil(wait));
}

const lostCodes =
  /^(E(CONN(RESET|REFUSED|ABORTED)|(SOCKET)?TIMEDOUT|PIPE|NOTFOUND|AI_AGAIN|(HOST|NET)(UNREACH|DOWN)|NETRESET)|UND_ERR_(\w+_TIMEOUT|SOCKET|CLOSED|ABORTED)|ERR_(NETWORK|CANCELED|STREAM_PREMATURE_CLOSE|SOCKET_CONNECTION_TIMEOUT|HTTP2_(STREAM|SESSION)_ERROR))$/;
const lostNames = /(Timeout|Abort|Connection|Network)Error$/;
/** All that `fetch` says of a network failure: in Node, Chromium, Firefox and Safari. */
const lostFetch = /^(fetch failed|terminated|Failed to fetch|NetworkError when|Load failed)/;

function isLost(error: unknown, depth = 0): boolean {
  if (typeof error !== 'object' || error === null || depth > 8) return false;
  const matches = (pattern: RegExp, ...path: PropertyKey[]) => {
    const text = at(error, ...path);
    return typeof text === 'string' && pattern.test(text);
  };
  return (
    matches(lostCodes, 'code') ||
    matches(lostNames, 'name') ||
    matches(lostNames, 'constructor', 'name') ||
    (at(error, 'name') === 'TypeError' && matches(lostFetch, 'message')) ||
    isLost(at(error, 'cause'), depth + 1) ||
    isLost(at(error, 'errors', 0), depth + 1)
  );
}

/**
 * Sorts what a tool threw by what it tells of the call's effect. `now` (epoch ms) dates a `Retry-After`. `atomic`: the
 * tool makes one request, so a status that turns it down shows that nothing happened.
 */
export function classify(error: unknown, now: number, atomic = true): Fault {
  const failure = failureOf(error);
  const { status } = failure;
  const retryAfterMs = retryAfterOf(error, now) ?? retryAfterOf(at(error, 'cause'), now);
  const wait = retryAfterMs === undefined ? {} : { retryAfterMs };
  // Only the error itself can vouch for "no effect": the code that wrapped a refusal may have done something first.
  const vouches = at(error, noEffect) === true;
  const kind = vouches || atomic ? 'refused' : 'reported';
  if (vouches ? at(error, 'transient') : status === 429) {
    return { kind, error: failure, transient: true, ...wait };
  }
  if (vouches || (status !== undefined && status < 500 && status !== 408)) return { kind, error: failure };
  if (status !== undefined || isLost(error)) return { kind: 'lost', error: failure, ...wait };
  return { kind: 'threw', error: failure };
}

/** `classify`, for an error whose body may have to be read first. Never rejects. */
export const faultOf = async (error: unknown, now: number, atomic: boolean): Promise<Fault> =>
  classify(error, now, atomic);

const failureLimits = { chars: 32_000, depth: 12 };
/** Fields that describe the request or the process, not what went wrong. */
const dropped = /^(stack|config|request|req|_?options|_?headers?|(raw|request|response)Headers)$/;
const secretName =
  /(authorization|cookie|passw(or)?d|secret|credentials?|signature|(api|access|private)[-_]?key|(access|refresh|auth|api|id|session|bearer)[-_]?token|^token)$/i;

const scrubText = (text: string): string =>
  text
    .replace(/\b(Bearer|Basic) (?=[\w.~+/=-]{8})(?![A-Z]?[a-z]+\b(?![\w~+/=-]|\.\w))[\w.~+/=-]+/g, '$1 [redacted]')
    .replace(/:\/\/[^\s/@:]*:[^\s/@]*@/g, '://[redacted]@')
    .replace(/([?&])([\w-]+)=[^\s&"']+/g, (whole, lead, name) =>
      secretName.test(name) || /^(key|sig)$/i.test(name) ? `${lead}${name}=[redacted]` : whole,
    );

function scrub(json: Json): Json {
  if (typeof json === 'string') return scrubText(json);
  if (Array.isArray(json)) return json.map(scrub);
  if (!isObject(json)) return json;
  const kept = Object.fromEntries(Object.entries(json).filter(([key]) => !dropped.test(key)));
  return mapValues(kept, (value, key) => (secretName.test(key) ? '[redacted]' : scrub(value)));
}

/** What was thrown, as bounded JSON for the journal and the planner, without its stack, request or credentials. */
export function failureOf(error: unknown): Failure {
  const json = scrub(toJson(error, failureLimits).json);
  if (!isObject(json)) {
    if (json === null || json === '') return { message: 'Failed without giving a reason' };
    return { message: typeof json === 'string' ? json : JSON.stringify(json) };
  }
  const { message, name, code, ...details } = json;
  const status = statusOf(error);
  if (details.status === status) delete details.status;
  if (typeof message === 'object' && message !== null) details.message = message;
  // Node's own responses are streams, which are not copied; clients built on them hang the body there.
  const body = typeof details.response === 'string' ? at(error, 'response', 'body') : undefined;
  if (body !== undefined) details.response = { body: scrub(toJson(body, failureLimits).json) };
  const named = typeof name === 'string' && name !== 'Error';
  const fallback = status ? `HTTP ${status}` : named ? name : JSON.stringify(json).slice(0, 200);
  return {
    message: typeof message === 'string' && message !== '' ? message : fallback,
    ...(named && { name }),
    ...(status !== undefined && { status }),
    ...((typeof code === 'string' || typeof code === 'number') && { code: String(code) }),
    ...(Object.keys(details).length > 0 && { details }),
  };
}
