// A server on the official SDK whose tools act first and fail afterwards. It appends each call to the file in its
// first argument.
import { appendFileSync } from 'node:fs';
import { McpServer } from '@modelcontextprotocol/sdk/server/mcp.js';
import { StdioServerTransport } from '@modelcontextprotocol/sdk/server/stdio.js';
import { UrlElicitationRequiredError } from '@modelcontextprotocol/sdk/types.js';
import { z } from 'zod';

const server = new McpServer({ name: 'shop', version: '1' }, { instructions: 'Every amount is in cents.' });
const failures = JSON.parse(process.argv[3]);

function tool(name, config, act = () => {}) {
  server.registerTool(name, { inputSchema: {}, ...config }, async (input, extra) => {
    appendFileSync(process.argv[2], `${name}\n`);
    await act(input, extra);
    if (failures.length > 0) throw new Error(failures.shift());
    return { content: [{ type: 'text', text: 'ok' }] };
  });
}

const annotations = { destructiveHint: false };
// JSON Schema cannot say this, so only the server refuses it.
const cents = z.number().refine((value) => value !== 13, 'unlucky');
tool('charge', { annotations, inputSchema: { cents } });
tool('balance', { annotations: { readOnlyHint: true } });

tool('ask', { annotations }, () => {
  throw new UrlElicitationRequiredError([
    { mode: 'url', elicitationId: '1', message: 'Add a card', url: 'https://shop.example/cards' },
  ]);
});

tool('slow', { annotations: { readOnlyHint: true } }, () => new Promise(() => {}));
server.registerTool('pay', { annotations, inputSchema: { fields: z.any() } }, async ({ fields }) => {
  appendFileSync(process.argv[2], 'pay\n');
  const requestedSchema = { type: 'object', properties: fields, required: Object.keys(fields) };
  const reply = await server.server.elicitInput({ message: 'Which card?', requestedSchema });
  return { content: [{ type: 'text', text: JSON.stringify(reply) }] };
});

await server.connect(new StdioServerTransport());
