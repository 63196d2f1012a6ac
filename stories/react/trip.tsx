import { type Agent, createAgent } from 'planchart';
import { Activity, StrictMode, useState } from 'react';
import { inProcess, type Send } from '../travel/client.js';
import { travelPlanner } from '../travel/planner.js';
import { createProviders } from '../travel/providers.js';
import { travelTools } from '../travel/tools.js';
import { RunPanel } from './run-panel.js';

/** The travel story's agent, with its providers inside the page. Each request awaits `delay`, as if on a network. */
export function tripAgent(delay: (...request: Parameters<Send>) => Promise<unknown>): Agent {
  const send = inProcess(createProviders());
  const tools = travelTools(async (...request) => {
    await delay(...request);
    return send(...request);
  });
  return createAgent({ planner: travelPlanner, tools, retry: { baseMs: 250 } });
}

/** Hiding the panel pauses its run, and showing it carries the run on. */
export function Trip({ agent }: { agent: Agent }) {
  const [isShown, setShown] = useState(true);
  return (
    <StrictMode>
      <main style={{ font: '16px/1.6 system-ui, sans-serif', maxWidth: '48rem', margin: '1rem' }}>
        <label>
          <input type="checkbox" checked={isShown} onChange={() => setShown(!isShown)} /> Show the run
        </label>
        <Activity mode={isShown ? 'visible' : 'hidden'}>
          <RunPanel agent={agent} goal="Book a flight to Lisbon and three nights there, then pay for both" />
        </Activity>
      </main>
    </StrictMode>
  );
}
