import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { DemoInMemoryAuthProvider } from '@modelcontextprotocol/sdk/examples/server/demoInMemoryOAuthProvider.js';
import { InvalidGrantError } from '@modelcontextprotocol/sdk/server/auth/errors.js';
import { mcpAuthRouter } from '@modelcontextprotocol/sdk/server/auth/router.js';
import { createMcpExpressApp } from '@modelcontextprotocol/sdk/server/express.js';
import { McpServer } from '@modelcontextprotocol/sdk/server/mcp.js';
import { StreamableHTTPServerTransport } from '@modelcontextprotocol/sdk/server/streamableHttp.js';
import { onTestFinished } from 'vitest';

/** The SDK's own example, which signs in whoever asks, with refresh tokens that are good for one use. */
class Provider extends DemoInMemoryAuthProvider {
  refreshTokens = new Set();
  issued = [];

  issue() {
    const tokens = { access_token: randomUUID(), refresh_token: randomUUID(), token_type: 'bearer' };
    this.tokens.set(tokens.access_token, {});
    this.refreshTokens.add(tokens.refresh_token);
    this.issued.push(tokens);
    return tokens;
  }

  async exchangeAuthorizationCode(client, code) {
    await super.exchangeAuthorizationCode(client, code);
    return this.issue();
  }

  async exchangeRefreshToken(_client, token) {
    if (!this.refreshTokens.delete(token)) throw new InvalidGrantError('Spent');
    return this.issue();
  }
}

/** An MCP server behind the official SDK's OAuth server. `requests` has the path and headers of all that they got. */
export async function guarded() {
  const app = createMcpExpressApp();
  const http = app.listen(0, '127.0.0.1');
  await once(http, 'listening');
  onTestFinished(() => http.close().closeAllConnections());
  const url = new URL(`http://127.0.0.1:${http.address().port}/mcp`);
  const provider = new Provider();
  const requests = [];
  const paid = [];
  app.use(({ path, headers }, _response, next) => requests.push({ path, headers }) && next());
  app.use(
    mcpAuthRouter({ provider, issuerUrl: new URL(url.origin), resourceServerUrl: url, scopesSupported: ['pay'] }),
  );
  app.all('/mcp', async (request, response) => {
    const token = request.headers.authorization?.slice('Bearer '.length);
    if (!provider.tokens.has(token)) {
      const challenge = `Bearer resource_metadata="${url.origin}/.well-known/oauth-protected-resource/mcp"`;
      return response.status(401).set('www-authenticate', challenge).end();
    }
    if (request.method !== 'POST') return response.status(405).end();
    const server = new McpServer({ name: 'bank', version: '1' });
    server.registerTool('pay', {}, () => ({ content: [{ type: 'text', text: `paid ${paid.push(token)}` }] }));
    server.registerTool('leak', {}, () => Promise.reject(new Error(`No account for ${token}`)));
    const transport = new StreamableHTTPServerTransport({});
    await server.connect(transport);
    return transport.handleRequest(request, response, request.body);
  });
  return { url: url.href, provider, requests, paid };
}
