import { expect, test } from 'vitest';
import * as z from 'zod';
import { agentWith, from, jumpingClock, never, plan, spy, statuses, step } from './kit.js';

test('a default of now is the time that was approved, and one of Infinity stays a number', async () => {
  let now = 0;
  const input = z.object({ at: z.date().default(() => new Date(++now)), most: z.number().default(Infinity) });
  const send = spy('write', undefined, { risk: 'high', input });
  const agent = agentWith({ send }, [plan(step('a', 'send'))]);
  const { id, requests } = await agent.run('goal');
  await agent.respond(id, requests[0].id, { type: 'approve' });
  expect(send.calls).toEqual([{ at: new Date(requests[0].scope.steps[0].input.at), most: Infinity }]);
});

/** A schema that stops answering from its nth use on. The plan's check is the first. */
function hangingFrom(nth) {
  let uses = 0;
  return z.looseObject({}).refine(async () => ++uses < nth || never());
}

test.each([
  ['as arguments are resolved', 2, {}, 'failed'],
  ['before the call', 3, {}, 'failed'],
  ['before the undo', 4, {}, 'undone'],
  ['until the deadline', 2, { activeMs: 100 }, 'failed'],
])('an input schema that hangs %s does not hang the run', async (_, nth, budget, status) => {
  const book = spy('write', undefined, { input: hangingFrom(nth), undo() {} });
  const steps = [step('a', 'look'), step('b', 'book', { seat: from('a') })];
  const agent = agentWith({ look: spy('read'), book }, [{ steps }, { impossible: 'No.' }], {
    budget,
    clock: jumpingClock(),
    undoOnAbort: true,
  });
  const run = await agent.run('goal');
  expect([run.status, statuses(run).b]).toEqual(['aborted', status]);
  expect(run.usage.activeMs).toBe(budget.activeMs ?? 60_000);
});
