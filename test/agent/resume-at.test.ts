import { createAgent, defineTool } from 'planchart';
import { expect, test } from 'vitest';
import * as z from 'zod';

const day = 86_400_000;
const agentFor = (script, execute = () => 1) =>
  createAgent({
    tools: { look: defineTool({ description: 'Look', input: z.object({}), effect: 'read', execute }) },
    planner: () => ({ script }),
  });

test('a script that only sleeps says when to resume it', async () => {
  const agent = agentFor(`await sleep(${day}); finish(1)`);
  const run = await agent.run('Wait', { maxWaitMs: 1000 });
  expect(run.status).toBe('paused');
  expect(run.resumeAt).toBeGreaterThan(Date.now() + day / 2);
  expect((await agent.get(run.id)).resumeAt).toBe(run.resumeAt);
});

test('a script that is paused with a result to react to is due at once, whatever sleeps beside it', async () => {
  const pause = new AbortController();
  const script = `await Promise.race([sleep(${day}), look({}).then(() => look({}))]); finish(1)`;
  const run = await agentFor(script, () => pause.abort() ?? 1).run('Look twice', { signal: pause.signal });
  expect(run).toMatchObject({ status: 'paused', steps: [{ output: 1 }] });
  expect(run.resumeAt).toBeUndefined();
});
