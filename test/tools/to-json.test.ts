import { EventEmitter } from 'node:events';
import { PassThrough } from 'node:stream';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { toJson } from '../../src/tools/to-json.js';

class Booking extends EventEmitter {
  #id = 'b1';
  get id() {
    return this.#id;
  }
}
const fail = () => {
  throw new Error('no');
};
const shared = { n: 1 };
const loop = { id: 1, self: {} };
loop.self = loop;
const revoked = Proxy.revocable({}, {});
revoked.revoke();

test.each([
  ['undefined', undefined, null],
  ['holes and functions', { a: undefined, f() {}, list: [undefined, fail] }, { list: [null, null] }],
  ['numbers outside JSON', [Number.NaN, -1 / 0, -0, 2n ** 70n], ['NaN', '-Infinity', 0, '1180591620717411303424']],
  ['dates', [new Date(0), new Date(Number.NaN)], ['1970-01-01T00:00:00.000Z', null]],
  ['maps and sets', [new Map([['a', new Set([1])]]), new Map([[1, 2]])], [{ a: [1] }, [[1, 2]]]],
  ['bytes', Buffer.from('--hi').subarray(2), { bytes: 2, base64: 'aGk=' }],
  ['an embedding', new Float32Array([0.5, 1]), [0.5, 1]],
  ['a URL and a pattern', [new URL('http://a.test/'), /a/g], ['http://a.test/', '/a/g']],
  [
    'an error',
    Object.assign(new TypeError('bad', { cause: 'why' }), { code: 'E' }),
    { name: 'TypeError', message: 'bad', cause: 'why', code: 'E' },
  ],
  ['a cycle', loop, { id: 1, self: '[circular]' }],
  ['a shared reference', [shared, shared], [{ n: 1 }, { n: 1 }]],
  ['toJSON', { toJSON: () => ({ at: new Date(0) }) }, { at: '1970-01-01T00:00:00.000Z' }],
  ['a toJSON that throws', { id: 1, toJSON: fail }, { id: 1 }],
  ['a field named toJSON', { toJSON: 'text' }, { toJSON: 'text' }],
  [
    'a getter that throws',
    Object.defineProperty({ id: 1 }, 'x', { get: fail, enumerable: true }),
    { id: 1, x: '[unreadable]' },
  ],
  ['a revoked proxy', [revoked.proxy], ['[unreadable]']],
  ['live handles', [new PassThrough(), Promise.resolve()], ['[PassThrough]', '[Promise]']],
])('%s become JSON', (_name, value, json) => {
  expect(toJson(value)).toStrictEqual({ json });
});

test('a class with private fields keeps what its getters show', () => {
  expect(toJson(new Booking()).json).toMatchObject({ id: 'b1' });
});

test('a page with a next() method keeps its data', () => {
  class Page {
    items = [1];
    next() {}
  }
  expect(toJson(new Page()).json).toEqual({ items: [1] });
});

test('an own __proto__ key stays data', () => {
  const text = '{"__proto__":{"admin":true}}';
  expect(JSON.stringify(toJson(JSON.parse(text)).json)).toBe(text);
});

test("a returned axios response loses its request, and with it the request's key", () => {
  const response = {
    data: { id: 1 },
    status: 200,
    statusText: 'OK',
    config: { headers: { Authorization: 'k' } },
    request: {},
  };
  expect(toJson(response).json).toEqual({ data: { id: 1 }, status: 200, statusText: 'OK' });
});

test('the copy shares nothing with the value or with itself', () => {
  const large = { text: 'x'.repeat(5000), list: [1] };
  const { json } = toJson([large, large]);
  json[0].list.push(2);
  expect([json[1].list, large.list]).toEqual([[1], [1]]);
});

test('any value gives JSON that survives a round trip, under any limit', () => {
  const flags = ['BigInt', 'Date', 'Map', 'Set', 'TypedArray', 'SparseArray', 'BoxedValues', 'NullPrototype'];
  const anything = fc.anything(Object.fromEntries(flags.map((flag) => [`with${flag}`, true])));
  const property = fc.property(anything, fc.integer({ min: 1, max: 3000 }), (value, chars) => {
    const { json } = toJson(value, { chars, depth: 4 });
    expect(JSON.stringify(json)).toBeTypeOf('string');
    expect(JSON.parse(JSON.stringify(json))).toEqual(json);
  });
  fc.assert(property, { seed: 1, numRuns: 1000 });
});

test('JSON is unchanged, and the limit falls exactly on the length of its text', () => {
  const value = { a: [1, 'two', null, true, false, {}, []], b: { c: -1.5 } };
  const { length } = JSON.stringify(value);
  expect(toJson(value, { chars: length })).toEqual({ json: value });
  expect(toJson(value, { chars: length - 1 }).exceeded).toBe(`is over the limit of ${length - 1} characters`);
});

let exponential = [];
for (let i = 0; i < 100; i++) exponential = [exponential, exponential];

test.each([
  ['text', 'x'.repeat(33e6)],
  ['sparse array', new Array(2 ** 31)],
  ['exponential structure', exponential],
  ['buffer', Buffer.alloc(25e6)],
])('an id survives after an oversized %s', (_name, big) => {
  const { json, exceeded } = toJson({ big, more: { big, ref: 'r1' }, id: 'b1' });
  expect(exceeded).toBe('is over the limit of 32,000,000 characters');
  expect(json).toMatchObject({ id: 'b1', more: { ref: 'r1' } });
  expect(JSON.stringify(json)).toContain('[cut');
  expect(JSON.stringify(json).length).toBeLessThan(1.1e6);
});

test('deep nesting is cut where the limit falls, and the rest is kept', () => {
  let deep = {};
  for (let i = 0; i < 100_000; i++) deep = { deep };
  expect(toJson({ deep, id: 1 }, { depth: 2 })).toEqual({
    json: { deep: { deep: '[cut: nested too deeply]' }, id: 1 },
    exceeded: 'is nested deeper than the limit of 2 levels',
  });
});
