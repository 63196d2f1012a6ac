import { once } from 'node:events';
import { closeSync, mkdirSync, openSync, readSync, statSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { fold } from '../../../machines/run/fold.js';
import { exportRun, serveInspector } from '../../inspector/index.js';
import { refusal } from '../../stores/refusals.js';
import { openStore } from '../database.js';
import type { StoreFlags } from '../flags.js';
import { closeAtExit, interruption, misuse } from '../lifetime.js';
import { note, print } from '../output.js';
import type { ReopenFlags } from '../reopen.js';

interface InspectFlags extends StoreFlags, ReopenFlags {
  port?: number;
  open: boolean;
}

export async function inspect(runId: string | undefined, flags: InspectFlags): Promise<void> {
  const store = await openStore(flags);
  // A store is opened at its first use, and one that cannot be should fail here and not in the page.
  if (runId === undefined) await store.list({ limit: 1 });
  else if (!(await store.summary(runId))) throw refusal('run-not-found', runId);

  async function agentFor(id: string, purpose: { aborts: boolean }) {
    const [{ reopen }, { recall, rememberForFork }] = await Promise.all([
      import('../reopen.js'),
      import('../remembered.js'),
    ]);
    const run = fold(await store.read(id));
    const loaded = await reopen(run, flags, purpose);
    const metaOfFork = (forkId: string) => rememberForFork(run, forkId, recall(run, flags), loaded.canPlan);
    return { agent: loaded.on(store), close: loaded.close, metaOfFork };
  }

  const stopped = once(interruption('Stopping.'), 'abort');
  const { url } = closeAtExit(await serveInspector({ store, agentFor, port: flags.port, runId }));
  await print(url);
  note('Whoever has this URL can read and answer these runs. Press Ctrl-C to stop.');
  if (flags.open) {
    const { default: open } = await import('open');
    await open(url).catch(() => note('No browser could be started. Open the URL yourself.'));
  }
  await stopped;
}

/** `--out` is easily given the value of `--db`. */
function isDatabase(file: string): boolean {
  const header = Buffer.alloc(15);
  const descriptor = openSync(file, 'r');
  readSync(descriptor, header);
  closeSync(descriptor);
  return header.toString() === 'SQLite format 3';
}

export async function exportPage(id: string, flags: StoreFlags & { out: string }): Promise<void> {
  const { out } = flags;
  const html = await exportRun(await openStore(flags), id);
  try {
    if (statSync(out, { throwIfNoEntry: false })?.isFile() && isDatabase(out)) throw new Error('it is a database');
    mkdirSync(dirname(out), { recursive: true });
    writeFileSync(out, html, { mode: 0o600 });
  } catch (error) {
    throw misuse(`Cannot write ${out}: ${(error as Error).message}. Give --out another file.`);
  }
  note(`Wrote ${out}. It holds the run's goal, prompts, inputs and outputs.`);
}
