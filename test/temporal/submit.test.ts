import { createAgent, defineTool } from 'planchart';
import { expect, test, vi } from 'vitest';
import * as z from 'zod';
import { setups } from '../../src/agent/agent.js';
import { submitRun } from '../../src/temporal/submit.js';

function shop() {
  const execute = vi.fn(() => 'paid');
  const pay = defineTool({ description: 'Pay', input: z.object({}), effect: 'write', risk: 'high', execute });
  const planner = vi.fn(() => ({ steps: [{ id: 's1', tool: 'pay' }], answer: { $from: 's1' } }));
  const agent = createAgent({ tools: { pay }, planner });
  const give = (given) => submitRun(setups.get(agent.machine), agent.machine, { announce: async () => {}, ...given });
  return { agent, give, execute, planner };
}
const approval = ({ id, requests }) => ({
  target: { resume: id },
  answer: { requestId: requests[0].id, response: { type: 'approve' } },
});

test('a goal and a response are stored without a call being made, and a plain resume acts on each', async () => {
  const { agent, give, execute, planner } = shop();
  await give({ target: { goal: 'Pay the bill', id: 'bill' } });
  expect(await agent.get('bill')).toMatchObject({ status: 'paused', goal: 'Pay the bill', usage: { modelCalls: 0 } });
  expect(planner).not.toHaveBeenCalled();

  await give(approval(await agent.resume('bill')));
  expect(await agent.get('bill')).toMatchObject({ status: 'paused', requests: [], usage: { toolCalls: 0 } });
  expect(await agent.resume('bill')).toMatchObject({ status: 'done', answer: 'paid' });
  expect(execute).toHaveBeenCalledOnce();
});

test('Temporal hears of a response before it is stored, and while the run is held', async () => {
  const { agent, give } = shop();
  const waiting = await agent.run('Pay the bill');
  const { seq } = await agent.store.summary(waiting.id);
  const announce = vi.fn((id) => agent.store.summary(id));
  await give({ ...approval(waiting), announce });
  expect(announce).toHaveResolvedWith(expect.objectContaining({ status: 'running', seq }));
});

test('what Temporal could not be told of is not stored, and can be given again', async () => {
  const { agent, give } = shop();
  const announce = () => Promise.reject(new Error('Away'));
  await expect(give({ target: { goal: 'Pay the bill', id: 'bill' }, announce })).rejects.toThrow('Away');
  const waiting = await agent.run('Pay the bill', { id: 'bill' });
  await expect(give({ ...approval(waiting), announce })).rejects.toThrow('Away');
  expect(await agent.get('bill')).toEqual(waiting);
});
