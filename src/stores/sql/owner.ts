import { readFileSync, readlinkSync } from 'node:fs';
import { hostname } from 'node:os';
import { crc32 } from 'node:zlib';

/** A lease's token names its owner, so that another process can tell whether the owner still lives. */
type Owner = [host: string, boot: string, namespace: string, pid: string, started: string, random: string];

const unknown = '-';
const digest = (text: string) => crc32(text).toString(36);

function stat(pid: number | 'self') {
  const line = readFileSync(`/proc/${pid}/stat`, 'latin1');
  // The command's name comes second, and may itself hold spaces and brackets.
  const fields = line.slice(line.lastIndexOf(')') + 2).split(' ');
  return { pid: Number.parseInt(line, 10), state: fields[0], started: fields[19] ?? unknown };
}

function identify(): Owner {
  const random = Buffer.from(crypto.getRandomValues(new Uint8Array(9))).toString('base64url');
  const [host, pid] = [digest(hostname()), String(process.pid)];
  if (process.platform !== 'linux') return [host, unknown, process.platform, pid, unknown, random];
  try {
    const own = stat('self');
    const boot = digest(readFileSync('/proc/sys/kernel/random/boot_id', 'latin1'));
    // A /proc that belongs to another pid namespace says nothing about the pids in this one.
    if (own.pid === process.pid)
      return [host, boot, digest(readlinkSync('/proc/self/ns/pid')), pid, own.started, random];
  } catch {
    // Without /proc there is no telling whose pids we share, so only expiry frees this process's leases.
  }
  return [host, unknown, random, pid, unknown, random];
}

let self: Owner | undefined;
let serial = 0;
/** The tokens in use in this process, over all of its stores. */
const inUse = new Set<string>();

export function newToken(): string {
  self ??= identify();
  const token = `${self.join(' ')} ${++serial}`;
  inUse.add(token);
  return token;
}

/** Marks a token as having replaced, at this event, an owner that may yet be alive. With no token: the mark alone. */
export const contesting = (seq: number, token = '') => `${token} contests ${seq}`;
const unmarked = (token: string) => token.replace(/ contests \d+$/, '');

/** Stands in for a lapsed token whose thread has moved on. It names no owner, so the run's next claim is contested. */
export const revoked = 'revoked';

export const dropToken = (token: string) => void inUse.delete(unmarked(token));

export const isOwn = (token: string | null) => token !== null && inUse.has(unmarked(token));

function isDead(pid: number, started: string | undefined): boolean {
  try {
    process.kill(pid, 0);
    if (started === unknown) return false;
    const found = stat(pid);
    return found.state === 'Z' || found.state === 'X' || found.started !== started;
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === 'ESRCH';
  }
}

/**
 * `held`: its owner may be driving. `free`: its owner is known to have stopped. `lapsed`: it ran out, and its owner may
 * yet be alive. With `local`, the database is known to be on the owner's machine.
 */
export function standing(token: string | null, expired: boolean, local: boolean): 'held' | 'free' | 'lapsed' {
  if (token === null) return 'free';
  self ??= identify();
  const [host, boot, namespace, pid, started, random] = token.split(' ');
  if (random === self[5]) return isOwn(token) ? 'held' : 'free';
  if (host === self[0]) {
    if (boot === self[1] && namespace === self[2] && isDead(Number(pid), started)) return 'free';
    // Two machines can share a name, so another boot means a reboot only where there is just one machine.
    if (local && boot !== self[1] && boot !== unknown && self[1] !== unknown) return 'free';
  }
  return expired ? 'lapsed' : 'held';
}
