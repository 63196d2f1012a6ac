import { setTimeout } from 'node:timers/promises';
import { fold } from '../../../machines/run/fold.js';
import { itemsOf } from '../../../machines/run/list.js';
import { hasEnded } from '../../../machines/run/queries.js';
import { resultOf } from '../../../machines/run/result.js';
import { loadAgent } from '../agent.js';
import { conclude } from '../attend.js';
import { openStore } from '../database.js';
import { note } from '../output.js';
import { type CarryOnFlags, carryOn } from './carry-on.js';

const pollMs = 100;

/** The run's own agent is loaded only if this process has something to undo or to look for. */
export async function cancel(id: string, flags: CarryOnFlags): Promise<number> {
  const store = await openStore(flags);
  const isRunning = async () => (await store.summary(id))?.status === 'running';
  if (await isRunning()) {
    await store.requestCancel(id);
    note('Waiting for the process that has the run to abort it.');
    while (await isRunning()) await setTimeout(pollMs);
  }
  const run = fold(await store.read(id));
  if (hasEnded(run)) return conclude(resultOf(run), flags);
  const needsTools = itemsOf(run.steps).some(
    ({ effect, attempts, spec }) => attempts && (effect !== 'read' || spec.inner),
  );
  if (needsTools) return carryOn(store, run, flags, (agent, options) => agent.cancel(id, options), true);
  return conclude(await (await loadAgent({})).on(store).cancel(id), flags);
}
