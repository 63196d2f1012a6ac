import { once } from 'node:events';
import { createServer } from 'node:http';
import { Readable } from 'node:stream';
import { onTestFinished } from 'vitest';

/** Serves `handle(request, body)` on loopback until the test ends. */
export async function serve(handle) {
  const server = createServer(async (incoming, outgoing) => {
    const { method, headers } = incoming;
    const body = method === 'POST' ? Buffer.concat(await incoming.toArray()) : undefined;
    const response = await handle(
      new Request(`http://127.0.0.1${incoming.url}`, { method, headers, body }),
      String(body),
    );
    outgoing.writeHead(response.status, Object.fromEntries(response.headers)).flushHeaders();
    Readable.from(response.body ?? []).pipe(outgoing);
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  onTestFinished(() => {
    server.closeAllConnections();
    server.close();
  });
  return { server, url: `http://127.0.0.1:${server.address().port}/mcp` };
}
