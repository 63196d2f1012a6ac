type Fields = Record<string, unknown>;

/** Where HTTP clients keep the request that was sent, and so its credentials. */
const requestFields = ['config', 'request', 'req', 'options', 'requestOptions', 'requestHeaders'];

/**
 * What stands for an object in JSON, one level deep: a primitive, an array, or an object whose own fields count.
 * `room` is the number of characters still allowed, past which long binary data is not encoded. May throw.
 */
export function asData(source: object, room: number): unknown {
  const value = source as Fields;
  const prototype = Object.getPrototypeOf(source);
  if (prototype === Object.prototype && value.toJSON === undefined) {
    const isAxiosResponse = value.config !== undefined && 'statusText' in value && 'data' in value;
    return isAxiosResponse ? view(value, Object.keys(value), requestFields) : source;
  }
  if (Array.isArray(source) && value.toJSON === undefined) return source;

  // By tag, because `instanceof` fails on values from another realm.
  const tag = Object.prototype.toString.call(source).slice(8, -1);
  if (source instanceof Error || tag === 'Error') {
    const keys = ['name', 'message', ...Object.getOwnPropertyNames(source), 'code'];
    return view(value, keys, ['stack', ...requestFields]);
  }
  if (tag === 'ArrayBuffer' || tag === 'SharedArrayBuffer') return bytes(new Uint8Array(source as ArrayBuffer), room);
  if (ArrayBuffer.isView(source)) {
    if (tag !== 'Uint8Array' && tag !== 'DataView')
      return Array.from((source as Int32Array).subarray(0, Math.max(0, room)));
    return bytes(new Uint8Array(source.buffer, source.byteOffset, source.byteLength), room);
  }
  if (typeof value.toJSON === 'function') {
    try {
      const given = value.toJSON();
      const replaced = typeof given === 'object' && given !== null && typeof given.toJSON !== 'function';
      return replaced ? asData(given, room) : given;
    } catch {
      // Its fields may still be readable.
    }
  }
  if (tag === 'Set') return [...(source as Set<unknown>)];
  if (tag === 'Map' || tag === 'Headers') {
    const entries = [...(source as Map<unknown, unknown>)];
    return entries.every(([key]) => typeof key === 'string') ? Object.fromEntries(entries) : entries;
  }
  if (tag === 'RegExp' || tag === 'URLSearchParams') return String(source);
  if (tag === 'String' || tag === 'Number' || tag === 'Boolean' || tag === 'BigInt') return source.valueOf();
  // A stream, a promise or a generator is a handle on something live, and its fields are not data.
  if (tag === 'Request' || ['pipe', 'pipeTo', 'then', 'throw'].some((name) => typeof value[name] === 'function')) {
    return `[${prototype?.constructor?.name || tag}]`;
  }
  return view(value, [...Object.keys(source), ...gettersOf(prototype)], []);
}

/** A class with private fields shows its data only through getters. */
function gettersOf(prototype: object | null): string[] {
  const parent = prototype && Object.getPrototypeOf(prototype);
  if (!parent) return [];
  const own = Object.entries(Object.getOwnPropertyDescriptors(prototype)).filter(([, { get }]) => get);
  return [...own.map(([key]) => key), ...gettersOf(parent)];
}

/** Reads lazily, so that a getter that throws spoils only its own field. */
function view(source: Fields, keys: string[], hidden: string[]): Fields {
  const fields: Fields = {};
  for (const key of new Set(keys)) {
    if (!hidden.includes(key)) Object.defineProperty(fields, key, { enumerable: true, get: () => source[key] });
  }
  return fields;
}

function bytes(data: Uint8Array, room: number): Fields {
  const end = Math.min(data.length, Math.max(0, room));
  let binary = '';
  for (let at = 0; at < end; at += 8192) {
    binary += Reflect.apply(String.fromCharCode, null, data.subarray(at, Math.min(at + 8192, end)));
  }
  return { bytes: data.length, base64: btoa(binary) };
}
