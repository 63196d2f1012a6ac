import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';

interface Call {
  name: string;
  key: string;
  pid: number;
}

/** A service that does whatever it is asked, as often as it is asked: it keeps keys only so that they can be looked up. */
export async function startProvider() {
  const calls: Call[] = [];
  const gates = new Map<string | number, Promise<void>>();
  const queues = new Map<string, Call[]>();
  const server = createServer(async (request, response) => {
    const call = (await json(request).catch(() => undefined)) as (Call & { ms?: number }) | undefined;
    if (!call) return;
    if (request.url === '/find') return response.end(JSON.stringify(calls.some(({ key }) => key === call.key)));
    if (queues.get(call.name)?.push(call)) return response.writeHead(504).end();
    // The effect comes before the reply, so a caller that dies meanwhile never hears of it.
    const count = calls.push(call);
    for (const [which, gate] of gates) if (typeof which === 'number' ? count > which : call.name === which) await gate;
    await sleep(call.ms ?? 0);
    response.end('true');
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');

  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    calls,
    /** The calls whose names begin so, in order. */
    callsOf: (prefix: string) => calls.filter(({ name }) => name.startsWith(prefix)),
    /** Keeps back the replies to calls of this name, or after this many, until the function that it returns is called. */
    hold(which: string | number) {
      let release = () => {};
      gates.set(which, new Promise((resolve) => (release = resolve)));
      return release;
    },
    /** Answers calls of this name with a 504, and carries them out only when the function that it returns is called. */
    commitLate(name: string) {
      const queued: Call[] = [];
      queues.set(name, queued);
      return () => calls.push(...queued);
    },
    stop() {
      server.close();
      server.closeAllConnections();
    },
  };
}
