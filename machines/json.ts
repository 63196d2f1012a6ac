export type Json = null | boolean | number | string | Json[] | JsonObject;
export type JsonObject = { [key: string]: Json };

export const isObject = (value: unknown): value is JsonObject =>
  typeof value === 'object' && value !== null && !Array.isArray(value);

/** Sets an own property, also when the key is `__proto__`. */
export function setOwn<T>(target: Record<string, T>, key: string, value: T): void {
  if (key !== '__proto__') target[key] = value;
  else Object.defineProperty(target, key, { value, enumerable: true, writable: true, configurable: true });
}

/** Reads an own property, so that a name such as `constructor` finds nothing inherited. */
export const getOwn = <T>(source: Record<string, T>, key: string): T | undefined =>
  Object.hasOwn(source, key) ? source[key] : undefined;

export function mapValues<T, U>(source: Record<string, T>, change: (value: T, key: string) => U): Record<string, U> {
  const result: Record<string, U> = {};
  for (const key of Object.keys(source)) setOwn(result, key, change(source[key] as T, key));
  return result;
}

/** The fields that are set, for laying over others: `risk: undefined` must not wipe out a tool's own risk. */
export const setFields = (source: object = {}): Record<string, unknown> =>
  Object.fromEntries(Object.entries(source).filter(([, value]) => value !== undefined));

/** A deep copy of plain data that shares its strings, which `structuredClone` would copy. */
export function clone<T>(value: T): T {
  if (typeof value !== 'object' || value === null) return value;
  return (Array.isArray(value) ? value.map(clone) : mapValues(value as Record<string, unknown>, clone)) as T;
}

/** JSON text with sorted keys: equal values give equal text. */
export function canonical(value: Json | undefined): string {
  if (Array.isArray(value)) return `[${value.map(canonical).join()}]`;
  if (!isObject(value)) return JSON.stringify(value ?? null);
  const keys = Object.keys(value).sort();
  return `{${keys.map((key) => `${JSON.stringify(key)}:${canonical(value[key])}`).join()}}`;
}

export function equal(a: Json | undefined, b: Json | undefined): boolean {
  if (a === b) return true;
  if (Array.isArray(a)) return Array.isArray(b) && a.length === b.length && a.every((item, i) => equal(item, b[i]));
  if (!isObject(a) || !isObject(b)) return false;
  const keys = Object.keys(a);
  return keys.length === Object.keys(b).length && keys.every((key) => equal(a[key], getOwn(b, key)));
}

/**
 * Whether a number may be what is left of a longer integer. Up to 1e21, where 64-bit ids lie, nothing tells the two apart.
 * From there on a number of few digits, such as 6.02e23, is a measure, and so is one too large for 256 bits.
 */
export function isRounded(value: unknown): boolean {
  const size = typeof value === 'number' ? Math.abs(value) : 0;
  if (!(size > Number.MAX_SAFE_INTEGER && size < 2 ** 256)) return false;
  return size < 1e21 || Number(size.toPrecision(15)) !== size;
}
