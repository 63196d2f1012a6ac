import { expect, test } from 'vitest';
import * as z from 'zod';
import { agentWith, plan, spy, step } from './kit.js';

test('a default of now is the time that was approved, and one of Infinity stays a number', async () => {
  let now = 0;
  const input = z.object({ at: z.date().default(() => new Date(++now)), most: z.number().default(Infinity) });
  const send = spy('write', undefined, { risk: 'high', input });
  const agent = agentWith({ send }, [plan(step('a', 'send'))]);
  const { id, requests } = await agent.run('goal');
  await agent.respond(id, requests[0].id, { type: 'approve' });
  expect(send.calls).toEqual([{ at: new Date(requests[0].scope.steps[0].input.at), most: Infinity }]);
});
