// A stdio MCP server written by hand, so that it can misbehave in ways that the official SDKs do not allow.
// It appends its pid and every message to the file in its first argument.
import { appendFileSync } from 'node:fs';
import { createInterface } from 'node:readline';

const [log, ...flags] = process.argv.slice(2);
const record = (entry) => appendFileSync(log, `${JSON.stringify(entry)}\n`);
const send = (message) => console.log(JSON.stringify({ jsonrpc: '2.0', ...message }));
const text = (value) => [{ type: 'text', text: value }];

if (flags.includes('stubborn')) {
  process.on('SIGTERM', () => {}).on('SIGINT', () => {});
  setInterval(() => {}, 1000);
}
record({ pid: process.pid });
console.log('Starting up\n{"level":"info"}');

const inputSchema = { type: 'object' };
const nulls = {
  name: 'nulls',
  description: null,
  annotations: null,
  inputSchema: { type: 'object', properties: null, required: null },
  outputSchema: { type: 'object', properties: { id: { type: 'integer' }, note: { type: 'string' } }, required: ['id'] },
};
const pages = [
  [
    { name: 'search', description: 'Search', inputSchema, annotations: { readOnlyHint: true } },
    { name: 'reply', inputSchema },
    { name: 'typed', inputSchema, outputSchema: { type: 'object', required: ['id'] } },
    { name: 'hang', inputSchema, annotations: { destructiveHint: false } },
  ],
  [
    { name: 'crash', inputSchema },
    { name: 'big', inputSchema },
    { name: 'a_search', inputSchema },
    ...(flags.includes('nulls') ? [nulls] : []),
    // A flag may be a tool to list.
    ...flags.filter((flag) => flag.startsWith('{')).map((flag) => JSON.parse(flag)),
    ...(flags.includes('untidy') ? [null, { name: 'broken\u001b[2J', inputSchema: 'none' }] : []),
  ],
];

const calls = {
  search: () => ({ result: { content: text(`found by ${process.pid}`) } }),
  reply: (input) => input,
  typed: (input) => input,
  nulls: (input) => input,
  hang: () => undefined,
  big: ({ chars }) => ({ result: { content: text('x'.repeat(chars)) } }),
  crash() {
    process.stderr.write(`Out of memory, with ${process.env.API_KEY}`, () => process.exit(9));
  },
};

const methods = {
  initialize: ({ protocolVersion }) => ({
    result: { protocolVersion, capabilities: { tools: {} }, serverInfo: { name: 'scripted', version: '1' } },
  }),
  'tools/list': ({ cursor }) => ({ result: cursor ? { tools: pages[1] } : { tools: pages[0], nextCursor: 'next' } }),
  'tools/call': ({ name, arguments: input }) => calls[name](input),
};

for await (const line of createInterface({ input: process.stdin })) {
  const message = JSON.parse(line);
  record(message);
  const reply = flags.includes('mute') ? undefined : methods[message.method]?.(message.params);
  if (reply) send({ id: message.id, ...reply });
}
