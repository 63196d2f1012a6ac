import { execFile } from 'node:child_process';
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import type { Lease, RunEvent, Store } from 'planchart';
import { fold } from 'planchart/machines';
import type { CrashInput } from './doomed.js';

/** Resolves when the process that had the run is gone. */
export async function runUntilKilled(input: CrashInput): Promise<void> {
  const root = dirname(createRequire(import.meta.url).resolve('planchart/package.json'));
  const args = [join(root, 'dist/story-crash.js'), JSON.stringify(input)];
  await promisify(execFile)(process.execPath, args).catch((error) => {
    // Windows has no signals: there, a process that was killed exits with a code and prints nothing.
    if (!error.signal && error.stderr !== '') throw error;
  });
}

const unwatched = { onCancel() {}, onLost() {} };

async function catchUp(lease: Lease, events: RunEvent[], seq: number): Promise<void> {
  const { status, usage } = fold(events);
  await lease.append({
    events: events.slice(seq),
    sync: true,
    status: status === 'running' ? 'paused' : status,
    usage,
  });
}

/** A journal is only a list of events. This lends one to a store that another process can open, and takes it back. */
export async function lend(id: string, owner: Store, borrower: Store, work: () => Promise<void>): Promise<void> {
  const lease = await owner.claim(id, unwatched);
  try {
    const events = await owner.read(id);
    const known = await borrower.summary(id);
    const copy = await borrower.claim(id, {
      ...unwatched,
      ...(!known && { create: { goal: fold(events).about.goal } }),
    });
    await catchUp(copy, events, known?.seq ?? 0).finally(() => copy.release());
    await work();
    await catchUp(lease, await borrower.read(id), events.length);
  } finally {
    await lease.release();
  }
}
