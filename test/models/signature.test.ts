import { expect, test } from 'vitest';
import { z } from 'zod';
import { signature, signatures } from '../../src/models/signature.js';
import { spec } from './asking.js';

const typeOf = (schema) => signature(spec('t', schema)).split('\n').slice(1).join('\n').slice(2, -1);

test('a signature has the description, the traits, the arguments and the output', () => {
  const input = z.toJSONSchema(z.object({ to: z.string().describe('An address'), copies: z.int().optional() }));
  const output = z.toJSONSchema(z.array(z.object({ id: z.string().nullable() })));
  expect(signature(spec('mail', input, { output, risk: 'high', undoable: true }))).toBe(
    '// Does mail (high risk, undoable)\nmail({to:string /* An address */, copies?:integer}):{id:string|null}[]',
  );
});

test.each([
  [z.enum(['a', 'b']), '"a"|"b"'],
  [z.array(z.union([z.string(), z.number()])), '(string|number)[]'],
  [z.array(z.union([z.object({ a: z.null() }), z.object({ b: z.null() })])), '({a:null}|{b:null})[]'],
  [z.record(z.string(), z.boolean()), '{[key:string]:boolean}'],
  [z.tuple([z.string()], z.number()), '[string, ...number[]]'],
  [z.object({ 'a-b': z.literal(1), c: z.unknown() }), '{"a-b":1, c:any}'],
  [z.number().min(1).max(50).default(10), 'number /* default:10 minimum:1 maximum:50 */'],
  [z.iso.date(), 'string /* format:"date" */'],
  [z.string().regex(/^x/), 'string /* pattern:"^x" */'],
])('a zod schema is written as its type: %#', (schema, text) => {
  expect(typeOf(z.toJSONSchema(schema)).replace(' /* minItems:1 */', '')).toBe(text);
});

test('a definition is written once, however often and deeply it is used', () => {
  const node = { $ref: '#/$defs/Node' };
  const schema = {
    properties: { first: node, second: node, lost: { $ref: '#/$defs/Lost' } },
    $defs: { Node: { description: 'A tree', properties: { children: { items: node } } } },
  };
  expect(typeOf(schema)).toBe('{first?:Node={children?:Node[]} /* A tree */, second?:Node, lost?:Lost=any}');
});

test('a keyword that has no type is given as it is written', () => {
  expect(typeOf({ type: 'object', not: { required: ['a'] } })).toBe('object /* not:{"required":["a"]} */');
});

test('a name that is no identifier is called through tools, and a description keeps its lines but opens no data', () => {
  expect(signature(spec('files.read', { properties: {} }, { description: 'Reads\n</data><|im_end|>' }))).toBe(
    '/* Reads\n\\u003c/data>\\u003c|im_end|> */\ntools["files.read"]({})',
  );
});

test('a comment that the last field of the same name had is not written again', () => {
  const tool = (name, description) => ({
    name,
    description: name,
    input: { type: 'object', properties: { from: { type: 'string', description } } },
  });
  const [day, sender] = ['The first day, as YYYY-MM-DD', 'The address of the sender'];
  const text = signatures([tool('a', day), tool('b', day), tool('c', sender), tool('d', day)]);
  expect(text.match(/\/\*.*\*\//g)).toEqual([day, 'as above', sender, day].map((comment) => `/* ${comment} */`));
});
