import fc from 'fast-check';
import { createAgent, defineTool } from 'planchart';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { z as z3 } from 'zod/v3';
import { parseJson } from '../../src/tools/parse-json.js';
import { toSchema } from '../../src/tools/schema.js';

const id = '812345678901234567';
const validate = (field, n) =>
  toSchema(field['~standard'] ? z.object({ n: field }) : { properties: { n: field } }, 'input').validate({ n });
const refused = (words) => ({ issues: [{ path: ['n'], message: expect.stringContaining(words) }] });

test.each([
  ['z.number()', z.number()],
  ['a coercion', z.coerce.number()],
  ['a coercion and a transform', z.coerce.number().transform((n) => n * 100)],
  ['a transform', z.string().transform((text) => ({ as: [Number(text)] }))],
  ['a union', z.union([z.coerce.number(), z.string()])],
  ['JSON Schema', { type: 'number' }],
])('%s may not round digits', (_name, field) => {
  for (const digits of [id, ` +0${id} `, '0.1234567890123456789', '-.1234567890123456789', '0xb46087cf2b5cb87']) {
    expect(validate(field, digits)).toEqual(refused(`would turn ${digits} into ${Number(digits)}`));
  }
});

test("zod 3's coercion may not either", async () => {
  expect(await toSchema(z3.object({ n: z3.coerce.number() }), 'input').validate({ n: id })).toEqual(
    refused('would turn'),
  );
});

test.each([
  [z.string(), id, id],
  [z.bigint(), id, BigInt(id)],
  [z.union([z.number(), z.bigint()]), id, BigInt(id)],
  [z.string().transform((text) => text.slice(0, 4)), id, '8123'],
  [z.coerce.number(), '0.30000000000000004', 0.30000000000000004],
  [z.number(), '1000000000000000000', 1e18],
  [{ type: 'integer' }, '1e18', 1e18],
])('digits that stay exact are taken (%#)', (field, given, n) => {
  expect(validate(field, given)).toEqual({ value: { n } });
});

test.each([z.number(), z.any(), z.bigint(), z.coerce.string(), { type: 'integer' }])(
  'an integer that may already be rounded is refused (%#)',
  (field) => {
    for (const digits of [id, `-${id}`, '9007199254740993', '1000000000000000001', `${id}${id}`]) {
      expect(validate(field, JSON.parse(digits))).toEqual(refused('may have been rounded'));
    }
  },
);

test.each([1e21, 6.02e23, -5.972e24, Number.MAX_VALUE, Number.MAX_SAFE_INTEGER, 0.1 + 0.2])('%s passes', (n) => {
  expect(validate(z.number(), n)).toEqual({ value: { n } });
});

test('any 64-bit integer arrives digit for digit, or not at all', () => {
  const field = fc.constantFrom(z.number(), z.coerce.number(), z.coerce.string(), z.coerce.bigint(), z.any());
  const read = fc.constantFrom(parseJson, JSON.parse);
  const property = fc.property(fc.bigInt(-(2n ** 63n), 2n ** 64n), field, read, (integer, schema, parse) => {
    const { value, issues } = validate(schema, parse(String(integer)));
    return issues !== undefined || String(value.n) === String(integer);
  });
  fc.assert(property, { seed: 1, numRuns: 300 });
});

test.each([
  ['that a tool has rounded makes no call', JSON.parse(id), []],
  ['that a tool gives as text reaches the next call', id, [BigInt(id)]],
])('an id %s', async (_what, found, wanted) => {
  const removed: bigint[] = [];
  const tools = {
    find: defineTool({ description: 'Find', effect: 'read', input: z.object({}), execute: () => ({ id: found }) }),
    remove: defineTool({
      description: 'Remove',
      effect: 'write',
      input: z.object({ id: z.coerce.bigint() }),
      execute: (input) => removed.push(input.id),
    }),
  };
  const steps = [
    { id: 'find', tool: 'find', args: {} },
    { id: 'remove', tool: 'remove', args: { id: { $from: 'find/id' } } },
  ];
  const decisions = [{ steps, answer: 'ok' }];
  await createAgent({ tools, planner: () => decisions.pop() ?? { impossible: 'No' } }).run('Remove it');
  expect(removed).toEqual(wanted);
});
