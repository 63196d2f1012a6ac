import { createAgent, defineTool } from 'planchart';
import { expect, test, vi } from 'vitest';
import { takeAskingCall } from '../../src/agent/asking-calls.js';

const plan = { steps: [{ id: 'a', tool: 'pay' }], answer: { $from: 'a' } };
function shop(act, options = {}) {
  const execute = vi.fn((_, context) => act(context));
  const pay = defineTool({ description: 'Pay', input: { type: 'object' }, effect: 'write', settleMs: 0, execute });
  const agent = createAgent({ tools: { pay }, ...options });
  const answer = ({ id, requests }, text) => agent.respond(id, requests[0].id, { type: 'answer', text });
  return { agent, execute, answer };
}

test('questions that a call asks at once are put one by one', async () => {
  const onRequest = ({ message }) => ({ type: 'answer', text: message.toUpperCase() });
  const { agent, execute } = shop(({ ask }) => Promise.all([ask('card'), ask('pin')]), { onRequest });
  expect(await agent.run('Pay', { plan })).toMatchObject({ status: 'done', answer: ['CARD', 'PIN'] });
  expect(execute).toHaveBeenCalledOnce();
});

test('a cancel rejects the question, and lists the call as uncertain', async () => {
  const { agent, execute } = shop(({ ask }) => ask('Which card?'));
  const { id } = await agent.run('Pay', { plan });
  expect(await agent.cancel(id)).toMatchObject({ status: 'aborted', outstanding: [{ stepId: 'a', certain: false }] });
  await expect(execute.mock.results[0].value).rejects.toThrow('will not be answered');
});

test('a write whose call has gone with its process is in doubt, and is not made again', async () => {
  const { agent, execute, answer } = shop(({ ask }) => ask('Which card?'));
  const run = await agent.run('Pay', { plan });
  takeAskingCall(execute.mock.calls[0][1].key);
  const { requests } = await answer(run, 'visa');
  expect(requests).toMatchObject([{ kind: 'doubt', message: expect.stringContaining('did not get the answer') }]);
  expect(execute).toHaveBeenCalledOnce();
});
