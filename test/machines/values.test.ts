import fc from 'fast-check';
import { expect, test } from 'vitest';
import { pointerOf } from '../../machines/plan/pointer.js';
import { literal, renameSources, tryResolve } from '../../machines/plan/values.js';
import { json, prototypes, seeded } from './inputs.js';

const only = (name, output) => (id) => (id === name ? output : undefined);
const text = JSON.stringify;

const isPlain = (value) =>
  typeof value !== 'object' || value === null
    ? typeof value !== 'function' && value !== undefined
    : [Object.prototype, Array.prototype].includes(Object.getPrototypeOf(value)) && Object.values(value).every(isPlain);

/** Each part of a value, with its path. */
const partsOf = (value, path = []) => [
  [path, value],
  ...Object.entries(Object(value) === value ? value : {}).flatMap(([key, part]) => partsOf(part, [...path, key])),
];

test('any value resolves to plain JSON or to a problem, and no prototype is changed', () => {
  const before = prototypes();
  const kinds = new Set();
  fc.assert(
    fc.property(json, json, (value, output) => {
      const resolved = tryResolve(value, only('a', output));
      kinds.add(Object.keys(resolved).join());
      expect(resolved.problem !== undefined || isPlain(resolved.value)).toBe(true);
    }),
    seeded(4000),
  );
  expect(kinds).toEqual(new Set(['value', 'problem']));
  expect(prototypes()).toEqual(before);
});

test('a reference gives just the part that it points at, whatever markers that holds', () => {
  fc.assert(
    fc.property(json, (output) => {
      for (const [path, part] of partsOf(output)) {
        const value = [{ $from: pointerOf(['a', ...path]) }];
        expect(text(tryResolve(value, only('a', output)).value)).toBe(text([part]));
        const renamed = renameSources(value, () => 'a.2');
        expect(text(tryResolve(renamed, only('a.2', output)).value)).toBe(text([part]));
      }
    }),
    seeded(500),
  );
});

test('a reference finds nothing that is only inherited', () => {
  const inherited = fc.constantFrom('__proto__', 'constructor', 'toString', 'length');
  fc.assert(
    fc.property(json, inherited, (output, key) => {
      fc.pre(!Object.keys(output ?? {}).includes(key));
      expect(tryResolve({ $from: `a/${key}` }, only('a', output)).problem).toMatch(`reads a/${key}, but a`);
    }),
    seeded(500),
  );
});

test('any JSON can be given as a literal', () => {
  fc.assert(
    fc.property(json, (value) => text(tryResolve(literal(value), only()).value) === text(value)),
    seeded(1000),
  );
});

test.each(['{{', '{{a', '{{ ', '{{a}'])('a template of a million %j stays text', (piece) => {
  const $template = piece.repeat(1_000_000);
  expect(tryResolve({ $template }, only()).value === $template).toBe(true);
});
