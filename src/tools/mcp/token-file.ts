import { createHash, randomUUID } from 'node:crypto';
import { mkdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import type { StoredOAuthClientInformation, StoredOAuthTokens } from '@modelcontextprotocol/client';
import { isObject } from '../../../machines/json.js';

interface Credentials {
  client?: StoredOAuthClientInformation;
  tokens?: StoredOAuthTokens;
}

export const defaultTokenFolder = (): string =>
  join(process.env.XDG_CONFIG_HOME || join(homedir(), '.config'), 'planchart', 'mcp-tokens');

/** One server's credentials, in a file that only its owner can read. Never cached: another process may renew them. */
export function tokenFile(folder: string, name: string, url: URL) {
  // With the address in the name, a token cannot follow a server's name to another host.
  const hash = createHash('sha256').update(`${name} ${url}`).digest('hex').slice(0, 32);
  const path = join(folder, `${name.replace(/\W/g, '-').slice(0, 40)}-${hash}.json`);

  function read(): Credentials {
    try {
      const stored: unknown = JSON.parse(readFileSync(path, 'utf8'));
      return isObject(stored) ? stored : {};
    } catch {
      // A file that is missing or damaged is mended by signing in.
      return {};
    }
  }

  function update(changes: Credentials): void {
    mkdirSync(folder, { recursive: true, mode: 0o700 });
    const draft = `${path}.${randomUUID()}`;
    writeFileSync(draft, JSON.stringify({ ...read(), ...changes }), { mode: 0o600, flush: true });
    renameSync(draft, path);
  }

  return { read, update };
}
