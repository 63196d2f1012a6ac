// A server that speaks only the 2026 revision of the protocol.
import { inputRequired, McpServer } from '@modelcontextprotocol/server';
import { serveStdio } from '@modelcontextprotocol/server/stdio';
import { z } from 'zod';

export function newestServer() {
  const server = new McpServer({ name: 'newest', version: '1' });
  const reply = async ({ text }) => ({ content: [{ type: 'text', text }] });
  server.registerTool('echo', { inputSchema: z.object({ text: z.string() }) }, reply);
  server.registerTool('misfit', { outputSchema: z.object({ id: z.string() }) }, async () => ({
    content: [],
    structuredContent: { id: 1 },
  }));
  const card = inputRequired.elicit({ message: 'Which card?', requestedSchema: { type: 'object', properties: {} } });
  server.registerTool('ask', {}, async ({ mcpReq: { inputResponses } }) =>
    inputResponses ? reply({ text: inputResponses.card.action }) : inputRequired({ inputRequests: { card } }),
  );
  return server;
}

if (process.argv[2] === 'stdio') serveStdio(newestServer, { legacy: 'reject' });
