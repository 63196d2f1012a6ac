import { once } from 'node:events';
import { mkdirSync } from 'node:fs';
import { createServer, type IncomingMessage } from 'node:http';
import type { AddressInfo } from 'node:net';
import { buffer } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';
import type { Model } from 'planchart';
import { shopAgent } from './agent.js';
import { route } from './routes.js';

const html = `<!doctype html><html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<title>Shop chat</title><link rel="icon" href="data:,"><link rel="stylesheet" href="/page.css">
<div id="root"></div><script type="module" src="/page.js"></script>`;

/** The page's files, by path. */
async function buildPage(): Promise<Map<string, { type: string; text: string }>> {
  const entryPoints = ['page.tsx', 'page.css'].map((name) => fileURLToPath(new URL(name, import.meta.url)));
  const options = { bundle: true, minify: true, format: 'esm', outdir: '.' } as const;
  const { outputFiles } = await build({ ...options, entryPoints, write: false });
  const textOf = (extension: string) => outputFiles.find(({ path }) => path.endsWith(extension))?.text ?? '';
  return new Map([
    ['/', { type: 'text/html', text: html }],
    ['/page.js', { type: 'text/javascript', text: textOf('.js') }],
    ['/page.css', { type: 'text/css', text: textOf('.css') }],
  ]);
}

/** Serves the page and its routes on loopback, and returns the address. */
export async function serveChat({ folder, port, model }: { folder: string; port: number; model: Model }) {
  mkdirSync(folder, { recursive: true });
  const agent = shopAgent(folder, model);
  const files = await buildPage();

  // A framework such as Next.js or Hono does this part.
  async function respond(incoming: IncomingMessage): Promise<Response> {
    const { method, headers } = incoming;
    const url = new URL(incoming.url ?? '/', `http://${headers.host}`);
    if (!['127.0.0.1', 'localhost'].includes(url.hostname)) return new Response(null, { status: 403 });
    const file = files.get(url.pathname);
    if (file) return new Response(file.text, { headers: { 'content-type': file.type } });
    const body = method === 'POST' ? new Uint8Array(await buffer(incoming)) : undefined;
    return route(agent, new Request(url, { method, headers: headers as Record<string, string>, body }));
  }

  const server = createServer(async (incoming, outgoing) => {
    const { status, headers, body } = await respond(incoming).catch((error) => {
      console.error(error);
      return new Response(null, { status: 500 });
    });
    outgoing.writeHead(status, Object.fromEntries(headers));
    // It fails when the browser leaves, and the run goes on without it.
    await pipeline(body ?? [], outgoing).catch(() => {});
  });
  await once(server.listen(port, '127.0.0.1'), 'listening');
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}
