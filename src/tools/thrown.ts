// Where HTTP clients put the status and the headers on what they throw.
import { isObject } from '../../machines/json.js';
import { toJson } from './to-json.js';

/** Reads a path from whatever was thrown, which may be null, or have getters that throw. */
export function at(source: unknown, ...path: PropertyKey[]): unknown {
  try {
    return path.reduce((value, key) => (value as Record<PropertyKey, unknown> | undefined)?.[key], source);
  } catch {
    return undefined;
  }
}

export function matches(pattern: RegExp, source: unknown, ...path: PropertyKey[]): boolean {
  const text = at(source, ...path);
  return typeof text === 'string' && pattern.test(text);
}

/** An error, then the errors that it wraps: each `cause`, or the first of an `AggregateError`. */
export function chainOf(error: unknown): unknown[] {
  const chain: unknown[] = [];
  for (let link = error; typeof link === 'object' && link !== null && chain.length < 9; ) {
    chain.push(link);
    link = at(link, 'cause') ?? at(link, 'errors', 0);
  }
  return chain;
}

const statusPaths = [
  ['status'],
  ['statusCode'],
  ['response', 'status'],
  ['response', 'statusCode'],
  ['$metadata', 'httpStatusCode'],
];

/** Only HTTP error statuses count: a failed child process has a `status` too. */
export const statusOf = (error: unknown): number | undefined =>
  statusPaths
    .map((path) => at(error, ...path))
    .map((status) => (typeof status === 'string' ? Number(status) : status))
    .find((status): status is number => typeof status === 'number' && status >= 400 && status < 600);

const headerPaths = [['$response', 'headers'], ['response', 'headers'], ['responseHeaders'], ['headers']];

/** The response's headers, by their names in lower case. */
export function headersOf(error: unknown): Map<string, string> {
  const headers = new Map<string, string>();
  for (const path of headerPaths) {
    const { json } = toJson(at(error, ...path), { chars: 100_000, depth: 2 });
    for (const [name, value] of isObject(json) ? Object.entries(json) : []) {
      if (value !== null && value !== '' && !isObject(value)) headers.set(name.toLowerCase(), String(value));
    }
  }
  return headers;
}
