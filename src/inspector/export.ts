import type { RunEvent } from '../../machines/run/events.js';
import { refusal } from '../stores/refusals.js';
import type { Store } from '../stores/store.js';
import { readPage, scriptJson } from './page.js';
import { type Archive, innerRunId } from './protocol.js';

const stepsIn = (event: RunEvent) =>
  event.type === 'plan.accepted' ? event.plan.steps : event.type === 'script.called' ? event.steps : [];

/** A run and its inner runs, or nothing if there is no such run. */
export async function archiveOf(store: Store, id: string): Promise<Archive> {
  const summary = await store.summary(id);
  if (!summary) return [];
  // An export is passed around, and `meta` is the app's own business.
  const events = (await store.read(id)).map((event) =>
    event.type === 'run.started' ? { ...event, meta: undefined } : event,
  );
  const archive: Archive = [{ id, status: summary.status, events }];
  for (const step of events.flatMap(stepsIn)) {
    if (step.inner) archive.push(...(await archiveOf(store, innerRunId(id, step.id))));
  }
  return archive;
}

/** One self-contained HTML page that shows the run and its inner runs, with all their inputs, outputs and prompts. */
export async function exportRun(store: Store, runId: string): Promise<string> {
  const archive = await archiveOf(store, runId);
  if (!archive.length) throw refusal('run-not-found', runId);
  const data = `<script id="archive" type="application/json">${scriptJson(archive)}</script>`;
  return (await readPage()).replace('<body>', () => `<body>${data}`);
}
