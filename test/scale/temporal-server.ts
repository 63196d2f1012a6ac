import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Client, Connection } from '@temporalio/client';
import { freePort } from '../free-port.js';

/** Starts Temporal's dev server on loopback, with its state in a temporary file. It needs `temporal` on the PATH. */
export async function startTemporal() {
  const folder = mkdtempSync(join(tmpdir(), 'planchart-temporal-'));
  const port = await freePort();
  const address = `127.0.0.1:${port}`;
  const args = `server start-dev --headless --ip 127.0.0.1 --port ${port} --log-level error --disable-config-file
    --disable-config-env --db-filename state.db --sqlite-pragma journal_mode=WAL --sqlite-pragma synchronous=OFF`;
  const env = { ...process.env, TEMPORAL_VERSION_CHECK_DISABLED: '1' };

  async function launch() {
    const child = spawn('temporal', args.split(/\s+/), { cwd: folder, env, stdio: ['ignore', 'ignore', 'pipe'] });
    let log = '';
    child.stderr.on('data', (text) => {
      log = (log + text).slice(-4000);
    });
    await once(child, 'spawn');
    const exited = once(child, 'exit');
    while (child.exitCode === null) {
      const probe = Connection.lazy({ address });
      const found = await probe.workflowService.describeNamespace({ namespace: 'default' }).catch(() => undefined);
      await probe.close();
      if (found) return { pid: child.pid, kill: () => child.kill('SIGKILL') && exited };
      await sleep(200);
    }
    throw new Error(`Temporal did not start.\n${log}`);
  }

  let server = await launch();
  const connection = await Connection.connect({ address });
  return {
    address,
    pid: () => server.pid,
    client: new Client({ connection }),
    /** Kills the server, and starts it again once `meanwhile` is over. */
    async restart(meanwhile: () => Promise<unknown>) {
      await server.kill();
      await meanwhile().finally(async () => {
        server = await launch();
      });
    },
    async stop() {
      await connection.close();
      await server.kill();
      rmSync(folder, { recursive: true });
    },
  };
}
