// An MCP server on stdio with as many echoing tools as its argument says.
import { McpServer } from '@modelcontextprotocol/server';
import { StdioServerTransport } from '@modelcontextprotocol/server/stdio';
import { z } from 'zod';

const server = new McpServer({ name: 'bench', version: '1.0.0' });
const spec = {
  description: 'Returns its text',
  inputSchema: z.object({ text: z.string() }),
  annotations: { readOnlyHint: true },
};
for (let i = 0; i < Number(process.argv[2]); i++) {
  server.registerTool(`echo${i}`, spec, ({ text }) => ({ content: [{ type: 'text', text }] }));
}
await server.connect(new StdioServerTransport());
