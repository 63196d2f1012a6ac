import { existsSync, readFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { mcpTools } from 'planchart/mcp';
import { onTestFinished } from 'vitest';
import { classify } from '../../../src/tools/faults.js';
import { tempFolder } from '../../temp-folder.js';

export const official = (name, ...args) => ({
  command: process.execPath,
  args: [resolve(`node_modules/@modelcontextprotocol/server-${name}/dist/index.js`), ...args],
});

/** The entry of a scripted server, and what its processes have recorded. */
export function scripted(...flags) {
  const log = join(tempFolder(), 'log');
  const entries = () =>
    (existsSync(log) ? readFileSync(log, 'utf8').split('\n').filter(Boolean) : []).map((line) => JSON.parse(line));
  return {
    server: { command: process.execPath, args: [join(import.meta.dirname, 'scripted.mjs'), log, ...flags] },
    pids: () => entries().flatMap(({ pid }) => pid ?? []),
    received: (method) => entries().filter((entry) => entry.method === method),
  };
}

/** The entry of a server whose calls act, and then throw `failures` in turn; and the calls that reached a handler. */
export function shop(...failures) {
  const log = join(tempFolder(), 'log');
  return {
    server: { command: process.execPath, args: [join(import.meta.dirname, 'shop.mjs'), log, JSON.stringify(failures)] },
    handled: () => (existsSync(log) ? readFileSync(log, 'utf8').split('\n').filter(Boolean) : []),
  };
}

/** A process that has ended but has not been reaped, as in a container with no init, is not running. */
export function isRunning(pid) {
  try {
    process.kill(pid, 0);
    return !(existsSync('/proc/self') && /\) Z /.test(readFileSync(`/proc/${pid}/stat`, 'utf8')));
  } catch {
    return false;
  }
}

export async function start(options) {
  const warnings = [];
  const mcp = await mcpTools({ onWarning: (message) => warnings.push(message), ...options });
  onTestFinished(mcp.close);
  const call = (name, input = {}, signal = new AbortController().signal) =>
    mcp.tools[name].execute(input, { key: 'k', signal });
  const fault = (...args) =>
    call(...args).then(
      (output) => ({ kind: 'returned', output }),
      (error) => classify(error, 0, mcp.tools[args[0]].atomic ?? false),
    );
  return { ...mcp, warnings, call, fault };
}
