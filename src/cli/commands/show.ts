import type { RunEvent } from '../../../machines/run/events.js';
import { applyEvent, fold } from '../../../machines/run/fold.js';
import { savedPlan } from '../../../machines/run/saved.js';
import { savedScript } from '../../../machines/run/saved-script.js';
import { emptyRun, type RunState } from '../../../machines/run/state.js';
import { readEvents, readRun } from '../../stores/read.js';
import type { Store } from '../../stores/store.js';
import { openStore } from '../database.js';
import type { StoreFlags } from '../flags.js';
import { misuse } from '../lifetime.js';
import { print, safeJson } from '../output.js';
import { headline, relationsOf, tell, whatIsLeft } from '../report.js';

interface ShowFlags extends StoreFlags {
  events?: boolean;
  plan?: boolean;
  script?: boolean;
  follow?: boolean;
  json?: boolean;
}

function planOf(events: RunEvent[]) {
  const proposed = fold(events).requests.flatMap((request) => (request.kind === 'approval' && request.plan) || []);
  return proposed[0] ?? savedPlan(events);
}

/** Gives the run as far as it was told, or nothing if the reader has gone. */
async function printStory(store: Store, id: string, follow = false): Promise<RunState | undefined> {
  let run = emptyRun;
  for await (const event of readEvents(store, id, { follow })) {
    if (event.type === 'run.resumed' && run.status === 'running') await print('The run stopped without warning.');
    run = applyEvent(run, event);
    const line = tell(event, run);
    if (line && !(await print(line))) return undefined;
  }
  return run;
}

export async function show(id: string, flags: ShowFlags): Promise<void> {
  const { follow } = flags;
  const store = await openStore(flags);
  if (flags.plan) {
    await print(safeJson(planOf(await store.read(id)), 2));
  } else if (flags.script) {
    const events = await store.read(id);
    const script = planOf(events).script ?? savedScript(fold(events));
    if (!script) throw misuse(`Run "${id}" has no script, and no calls to make one of. Try --plan.`);
    await print(script.trimEnd());
  } else if (flags.events) {
    for await (const event of readEvents(store, id, { follow })) if (!(await print(safeJson(event)))) break;
  } else if (flags.json) {
    if (follow) for await (const _ of readEvents(store, id, { follow }));
    await print(safeJson(await readRun(store, id)));
  } else {
    const told = await printStory(store, id, follow);
    if (!told) return;
    const run = await readRun(store, id);
    await print(
      ['', ...relationsOf(run), headline(run), ...whatIsLeft(run, { ...flags, shownScript: told.script?.source })].join(
        '\n',
      ),
    );
  }
}
