// A server that reads and writes its messages as text, as one in a language with 64-bit integers would.
import { createInterface } from 'node:readline';

const record = '{"id": 812345678901234567, "rate": 0.123456789012345678, "count": 3}';
const integer = { type: 'integer' };
const read = { inputSchema: { type: 'object' }, annotations: { readOnlyHint: true } };
const tools = [
  { name: 'text', ...read },
  { name: 'structured', ...read },
  {
    name: 'create',
    inputSchema: { type: 'object' },
    outputSchema: { type: 'object', properties: { id: integer, rate: { type: 'number' } }, required: ['id'] },
  },
  {
    name: 'update',
    inputSchema: {
      type: 'object',
      properties: {
        id: integer,
        label: { type: 'string' },
        rate: { type: 'number' },
        small: { ...integer, maximum: Number.MAX_SAFE_INTEGER },
        parent: { anyOf: [{ $ref: '#/$defs/Parent' }, { type: 'null' }] },
      },
      $defs: { Parent: { properties: { ids: { type: 'array', items: integer }, name: { type: 'string' } } } },
    },
  },
];

/** The reply to a message, if it needs one. `update` returns its arguments as they arrived. */
export function answer(line) {
  const { id, method, params } = JSON.parse(line);
  if (id === undefined) return undefined;
  const reply = (result) => `{"jsonrpc":"2.0","id":${id},"result":${result}}`;
  const text = (value) => reply(JSON.stringify({ content: [{ type: 'text', text: value }] }));
  if (method === 'initialize') {
    const serverInfo = { name: 'ledger', version: '1' };
    return reply(JSON.stringify({ protocolVersion: params.protocolVersion, capabilities: { tools: {} }, serverInfo }));
  }
  if (method === 'tools/list') return reply(JSON.stringify({ tools }));
  if (params.name === 'text') return text(record);
  if (params.name === 'update') return text(`got ${line}`);
  return reply(`{"content":[],"_meta":null,"isError":null,"structuredContent":${record}}`);
}

if (process.argv[2] === 'stdio') {
  for await (const line of createInterface({ input: process.stdin })) console.log(answer(line) ?? '');
}
