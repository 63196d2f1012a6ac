import { jsonSchema } from 'ai';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { defineTool, isTool } from '../../src/tools/define.js';

const base = { description: 'Book a seat', input: z.object({ id: z.string() }), effect: 'write', execute: () => 1 };

test('defaults are filled in', () => {
  expect(defineTool(base)).toMatchObject({ risk: 'medium', concurrent: false, timeoutMs: 60_000 });
  expect(defineTool({ ...base, effect: 'read', risk: undefined }).risk).toBe('low');
});

test('a tool can be spread into a new one', () => {
  const tool = defineTool({ ...base, output: { type: 'number' }, risk: 'high' });
  const slower = defineTool({ ...tool, timeoutMs: 5 });
  expect(slower).toEqual({ ...tool, timeoutMs: 5 });
  expect(slower.input.validate({}).issues).toHaveLength(1);
});

test('only a finished tool is a tool', () => {
  const tool = defineTool(base);
  expect([tool, { ...tool }, base, { ...tool, effect: 'x' }, null].map(isTool)).toEqual([
    true,
    true,
    false,
    false,
    false,
  ]);
});

test.each([
  [{ effect: undefined }, /"effect" is missing. Give 'read'/],
  [{ effect: 'Write' }, /"effect" is "Write", but must be 'read'/],
  [{ description: ' ' }, /"description" is " "/],
  [{ risk: 'severe' }, /"risk" .* 'low', 'medium' or 'high'/],
  [{ timeoutMs: Number.POSITIVE_INFINITY }, /"timeoutMs" is Infinity.* at most 2147483647/],
  [{ timeoutMs: Number.NaN }, /"timeoutMs" is NaN/],
  [{ concurrent: 4 }, /"concurrent" is 4, but must be true or false/],
  [{ undo: true }, /"undo" is true, but must be a function/],
  [{ reconcille() {} }, /"reconcille" is not a field of a tool. The fields are: .*reconcile/],
  [{ input: undefined, inputSchema: {} }, /"inputSchema" is not a field of a tool. Use "input". "input" is missing/],
  [{ input: { id: z.string() } }, /"input" is an object of schemas. Wrap it in z.object/],
  [{ input: { id: { type: 'string' } } }, /"input" lists properties at its top level/],
  [{ input: { id: 'string', city: 'string' } }, /"input" lists properties at its top level/],
  [{ input: z.string() }, /"input" describes a value of type string/],
  [{ input: { type: 'list' } }, /"input" describes a value of type array/],
  [{ input: jsonSchema({}) }, /"input" is an AI SDK schema/],
  [{ output: 'string' }, /"output" must be a zod schema/],
  [
    { input: { properties: { a: { type: 'HashMap' } } } },
    /"input" has the type "HashMap" at #\/properties\/a. Use one of/,
  ],
  [{ input: { properties: { a: 'string' } } }, /"input" has "string" at #\/properties\/a/],
  [{ input: { properties: { a: { pattern: '(' } } } }, /"input" has the pattern "\(" at #\/properties\/a/],
  [{ input: { properties: { a: { $ref: '#/$defs/gone' } } } }, /"input" refers to "#\/\$defs\/gone"/],
  [{ input: { required: 'a' } }, /"input" has a "required" at # that must be an array/],
])('a bad definition is refused with the field and the way out: %#', (change, message) => {
  expect(() => defineTool({ ...base, ...change })).toThrow(
    expect.objectContaining({ code: 'invalid-tool', message: expect.stringMatching(message) }),
  );
});

test('a definition that is no object is refused', () => {
  expect(() => defineTool('book', base)).toThrow('defineTool takes one object');
});
