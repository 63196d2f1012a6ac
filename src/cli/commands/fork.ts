import { fold } from '../../../machines/run/fold.js';
import { forkOf } from '../../agent/other-runs.js';
import { attend } from '../attend.js';
import { openStore } from '../database.js';
import { interruption, misuse } from '../lifetime.js';
import { concluded, readPlan } from '../plan-file.js';
import { recall, rememberForFork } from '../remembered.js';
import { loadToStart, newId } from '../start.js';
import type { CarryOnFlags } from './carry-on.js';

interface ForkFlags extends CarryOnFlags {
  before: string;
  plan?: string;
  id?: string;
}

export async function fork(originalId: string, flags: ForkFlags): Promise<number> {
  const { id = newId(), before } = flags;
  const written = flags.plan === undefined ? undefined : readPlan(flags.plan);
  const store = await openStore(flags);
  // A wrong step is refused before any server is started.
  await forkOf(store, { fork: originalId, before }).catch((error) => {
    throw error.message.includes('"before"') ? misuse(error.message.replace('"before"', '--before')) : error;
  });
  const original = fold(await store.read(originalId));
  const point = recall(original, flags);
  const signal = interruption();
  const loaded = await loadToStart(point, signal, !written);
  const { canPlan } = loaded;
  const plan = written && concluded(written, canPlan);
  const meta = rememberForFork(original, id, point, canPlan);
  const agent = loaded.on(store);
  return attend({ agent, flags, signal, canPlan }, (options) =>
    agent.fork(originalId, { ...options, id, before, plan, meta }),
  );
}
