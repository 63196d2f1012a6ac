import type { RunEvent } from '../../../machines/run/events.js';
import { explain, narrate } from '../../../machines/run/explain.js';
import { applyEvent, fold } from '../../../machines/run/fold.js';
import { savedPlan } from '../../../machines/run/saved.js';
import { readEvents, readRun } from '../../stores/read.js';
import type { Store } from '../../stores/store.js';
import { openStore } from '../database.js';
import type { StoreFlags } from '../flags.js';
import { print, safeJson } from '../output.js';
import { headline, whatIsLeft } from '../report.js';

interface ShowFlags extends StoreFlags {
  events?: boolean;
  plan?: boolean;
  follow?: boolean;
  json?: boolean;
}

function planOf(events: RunEvent[]) {
  const proposed = fold(events).requests.flatMap((request) => (request.kind === 'approval' && request.plan) || []);
  return proposed[0] ?? savedPlan(events);
}

async function printStory(store: Store, id: string, follow = false): Promise<boolean> {
  const events = await store.read(id);
  if (!(await print(explain(events)))) return false;
  if (!follow) return true;
  let run = fold(events);
  for await (const event of readEvents(store, id, { after: run.seq, follow })) {
    run = applyEvent(run, event);
    const line = narrate(event, run);
    if (line && !(await print(line))) return false;
  }
  return true;
}

export async function show(id: string, flags: ShowFlags): Promise<void> {
  const { follow } = flags;
  const store = await openStore(flags);
  if (flags.plan) {
    await print(safeJson(planOf(await store.read(id)), 2));
  } else if (flags.events) {
    for await (const event of readEvents(store, id, { follow })) if (!(await print(safeJson(event)))) break;
  } else if (flags.json) {
    if (follow) for await (const _ of readEvents(store, id, { follow }));
    await print(safeJson(await readRun(store, id)));
  } else if (await printStory(store, id, follow)) {
    const run = await readRun(store, id);
    await print(['', headline(run), ...whatIsLeft(run, flags)].join('\n'));
  }
}
