import { fork } from 'node:child_process';
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { temporalClient } from 'planchart/temporal';
import { fleetAgent } from './fleet-agent.mjs';
import { startPostgres } from './postgres-server.js';
import providePrograms from './programs.js';
import { startProvider } from './provider.js';
import { startTemporal } from './temporal-server.js';

/** Resolves to the first truthy value. Its patience is for a busy machine, and proves nothing about speed. */
export async function until(look, everyMs = 20) {
  for (const deadline = Date.now() + 120_000; Date.now() < deadline; await sleep(everyMs)) {
    const found = await look();
    if (found) return found;
  }
  throw new Error(`Gave up waiting for ${look}`);
}

/** Real servers on loopback, and clients and worker processes on them. */
export async function startFleet() {
  providePrograms();
  const endings = [];
  async function stop() {
    while (endings.length) await endings.pop()();
  }
  async function started(start) {
    const server = await start().catch(async (error) => {
      await stop();
      throw error;
    });
    endings.push(() => server.stop());
    return server;
  }
  const postgres = await started(startPostgres);
  const temporal = await started(startTemporal);
  const provider = await started(startProvider);
  const workers = [];
  const killWorkers = () => Promise.all(workers.splice(0).map((end) => end('SIGKILL')));
  endings.push(killWorkers);
  const { address } = temporal;
  const settings = { database: postgres.url, provider: provider.url };

  function agentOf(more = {}) {
    const agent = fleetAgent({ ...settings, ...more });
    endings.push(() => agent.store.close());
    return agent;
  }

  return {
    postgres,
    temporal,
    provider,
    settings,
    stop,
    killWorkers,
    agent: agentOf,
    async client(taskQueue, more = {}) {
      const client = await temporalClient({ agent: agentOf(more), address, taskQueue });
      endings.push(() => client.close());
      return client;
    },
    async worker(taskQueue, { agent = {}, ...options } = {}) {
      const given = JSON.stringify({ address, taskQueue, agent: { ...settings, ...agent }, ...options });
      const child = fork(new URL('worker.mjs', import.meta.url), [given], { execArgv: [] });
      const exited = once(child, 'exit');
      const failures = [];
      child.on('message', ({ failure }) => failure && failures.push(failure));
      /** Resolves to the exit code. */
      const end = async (signal) => {
        child.kill(signal);
        return (await exited)[0];
      };
      workers.push(end);
      const [first] = await Promise.race([once(child, 'message'), exited]);
      if (!first?.ready) throw new Error('The worker did not start.');
      return { pid: child.pid, failures, end, signal: (signal) => child.kill(signal) };
    },
  };
}
