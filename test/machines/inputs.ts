import fc from 'fast-check';

export const seeded = (numRuns) => ({ seed: 20_260_101, numRuns });

const names = ['a', 'b', '0', '', '__proto__', 'constructor', 'prototype', 'toString', 'length', '~0', '~1'];
const markers = ['$from', '$template', '$derive', '$literal'];
const reference = fc.array(fc.constantFrom(...names), { minLength: 1, maxLength: 3 }).map((path) => path.join('/'));

/** Text that means something to JavaScript, to a pointer or to a plan. */
export const awkward = fc.oneof(
  { weight: 4, arbitrary: fc.constantFrom(...names) },
  { weight: 2, arbitrary: fc.constantFrom(...markers) },
  reference,
  reference.map((text) => `x {{${text}}} {{`),
  fc.string({ unit: 'binary', maxLength: 5 }),
);

/** JSON as it would be parsed, so that `__proto__` is an own key. */
export const json = fc
  .letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 3 },
      fc.oneof(awkward, fc.constantFrom(null, true, false, 0, -1, 1.5, 1e300)),
      fc.array(tie('value'), { maxLength: 3 }),
      fc.dictionary(awkward, tie('value'), { maxKeys: 2 }),
    ),
  }))
  .value.map((value) => JSON.parse(JSON.stringify(value)));

/** What pollution would change. */
export const prototypes = () =>
  [Object, Array, String, Function].map(({ prototype }) =>
    Reflect.ownKeys(prototype).map((key) => [key, Object.getOwnPropertyDescriptor(prototype, key)]),
  );
