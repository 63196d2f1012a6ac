import { execFile, execFileSync } from 'node:child_process';
import { chownSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { freePort } from '../free-port.js';

export interface PostgresServer {
  url: string;
  /** `immediate` is a crash, from which the server must recover. `downMs` is how long it stays away. */
  restart(options?: { mode?: 'fast' | 'immediate'; downMs?: number }): Promise<void>;
  /** Stops the server and deletes its files. */
  stop(): Promise<void>;
}

/** Starts a real PostgreSQL on loopback, in a temporary folder. It needs `initdb` and `pg_ctl` on the PATH. */
export async function startPostgres(): Promise<PostgresServer> {
  const folder = mkdtempSync(join(tmpdir(), 'planchart-postgres-'));
  const [data, passwordFile] = [join(folder, 'data'), join(folder, 'password')];
  const password = crypto.randomUUID();
  writeFileSync(passwordFile, password);

  // PostgreSQL refuses to run as root.
  const nobody = (flag: string) => Number(execFileSync('id', [flag, 'nobody']));
  const user = process.getuid?.() === 0 ? { uid: nobody('-u'), gid: nobody('-g') } : undefined;
  if (user) for (const path of [folder, passwordFile]) chownSync(path, user.uid, user.gid);
  const run = (program: string, ...args: string[]) =>
    promisify(execFile)(program, ['-D', data, ...args], { cwd: folder, ...user });

  const port = await freePort();
  const settings = `-p ${port} -c listen_addresses=127.0.0.1 -c unix_socket_directories=`;
  const start = () => run('pg_ctl', 'start', '-w', '-l', join(folder, 'log'), '-o', settings);
  await run(
    'initdb',
    '-U',
    'planchart',
    '-A',
    'scram-sha-256',
    '--pwfile',
    passwordFile,
    '-E',
    'UTF8',
    '--no-locale',
    '--no-sync',
  );
  await start();

  return {
    url: `postgres://planchart:${password}@127.0.0.1:${port}/postgres`,
    async restart({ mode = 'fast', downMs = 0 } = {}) {
      await run('pg_ctl', 'stop', '-w', '-m', mode);
      await new Promise((resolve) => setTimeout(resolve, downMs));
      await start();
    },
    async stop() {
      await run('pg_ctl', 'stop', '-w', '-m', 'immediate');
      rmSync(folder, { recursive: true });
    },
  };
}
