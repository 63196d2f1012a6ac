import { memoryStore } from 'planchart';
import { archiveOf } from '../src/inspector/export.js';
import type { Archive } from '../src/inspector/protocol.js';
import { stories } from '../stories/index.js';

/** Each story, run to its end with no model, and with whatever it asks approved. */
export const recordings: Record<string, Archive> = {};

// This happens during the import, as Vite can load nothing afterwards, and the script engine is loaded on demand.
for (const [name, story] of Object.entries(stories)) {
  const store = memoryStore();
  const { agent, run: start, close } = await story.open({ store, env: {} });
  try {
    let run = await start();
    while (run.requests[0]) run = await agent.respond(run.id, run.requests[0].id, { type: 'approve' });
    recordings[name] = await archiveOf(store, run.id);
  } finally {
    await close();
  }
}
