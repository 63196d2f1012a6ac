import { memoryStore } from 'planchart';
import { expect, test, vi } from 'vitest';
import { agentWith, failWith, never, plan, spy, step } from './kit.js';

test.each([
  ['finds nothing', () => ({ happened: false })],
  ['cannot tell', () => undefined],
  ['is down', failWith(503)],
])('a call still running where reconcile %s is listed by another process that cancels', async (_, reconcile) => {
  const store = memoryStore();
  const book = spy('write', never, { timeoutMs: 1, reconcile });
  const run = await agentWith({ book }, [plan(step('a', 'book'))], { store }).run('goal');
  expect(run.requests).toMatchObject([{ kind: 'doubt' }]);

  // A second copy of the package knows as little of this one's calls as another process does.
  vi.resetModules();
  const elsewhere = await import('planchart');
  const tools = { book: { ...book, reconcile: () => ({ happened: false }) } };
  const cancelled = await elsewhere.createAgent({ tools, planner: never, store, retry: { baseMs: 1 } }).cancel(run.id);
  expect(cancelled.outstanding).toMatchObject([{ stepId: 'a', certain: false }]);
});
