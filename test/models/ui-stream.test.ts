import { DefaultChatTransport, readUIMessageStream } from 'ai';
import { AskError } from 'planchart';
import { toUIMessageStream, toUIMessageStreamResponse } from 'planchart/ai-sdk';
import { expect, onTestFinished, test, vi } from 'vitest';
import { agentWith, approve, gate, spy } from '../agent/kit.js';

/** Reads a response as `useChat` does, with the SDK's own parser and schema. */
async function messageOf(parts, { message, onMessage, ...options } = {}) {
  const transport = new DefaultChatTransport({ fetch: async () => toUIMessageStreamResponse(parts, options) });
  const stream = await transport.sendMessages({ chatId: 'c', messages: [], trigger: 'submit-message' });
  let last = message;
  for await (last of readUIMessageStream({ stream, message, terminateOnError: true })) onMessage?.(last);
  return last;
}

const shown = ({ parts }) => parts.filter(({ type }) => type !== 'step-start');

test('a run is one message, which an approval brings up to date', async () => {
  const tools = { read: spy('read'), pay: spy('write', undefined, { risk: 'high' }) };
  const agent = agentWith(tools, [{ script: 'await read({}); await pay({ cents: 5 }); finish("a\\n\\ndata: b")' }]);
  const waiting = await messageOf(agent.stream('Pay', { id: 'r' }));
  expect(waiting.id).toBe('r');
  expect(shown(waiting)).toMatchObject([
    { type: 'data-step', data: { tool: 'read', status: 'succeeded' } },
    { type: 'data-request', data: { kind: 'approval', open: true, calls: [{ tool: 'pay', input: { cents: 5 } }] } },
    { type: 'data-result', data: { status: 'waiting' } },
  ]);
  const respond = { requestId: shown(waiting)[1].id, response: approve };
  expect(shown(await messageOf(agent.stream({ resume: 'r', respond }), { message: waiting }))).toMatchObject([
    { type: 'data-step', data: { tool: 'read' } },
    { type: 'data-request', data: { open: false, response: 'approve' } },
    { type: 'data-result', data: { status: 'done' } },
    { type: 'data-step', data: { tool: 'pay', status: 'succeeded' } },
    { type: 'text', text: 'a\n\ndata: b', state: 'done' },
  ]);
});

test.each([
  [7, [{ text: 'Whole' }]],
  [6, [{ text: 'Cut' }, { type: 'data-reset' }, { text: 'Whole' }]],
])('with AI SDK %i, text that was cut off is taken back or marked', async (sdkVersion, parts) => {
  const { open, opened } = gate();
  const agent = agentWith({}, async (_request, { onText, lastFailure }) => {
    if (lastFailure) return { steps: [], answer: 'Whole' };
    onText('Cut');
    await opened;
    throw new AskError('transient', 'broke off');
  });
  const onMessage = (message) => shown(message)[0]?.text === 'Cut' && open();
  const message = await messageOf(agent.stream('Go'), { sdkVersion, onMessage });
  expect(shown(message)).toMatchObject([...parts, { type: 'data-result' }]);
});

test("the browser is told of its own mistakes, and not of the server's", async () => {
  const logged = vi.spyOn(console, 'error').mockImplementation(() => {});
  onTestFinished(() => logged.mockRestore());
  const agent = agentWith({}, []);
  await expect(messageOf(agent.stream({ follow: 'none' }))).rejects.toThrow('"none"');
  vi.spyOn(agent.store, 'read').mockRejectedValue(new Error('postgres://secret'));
  await expect(messageOf(agent.stream({ follow: 'r' }))).rejects.toThrow(/^Something went wrong on the server.$/);
  expect(logged).toHaveBeenCalledOnce();
  await expect(messageOf(agent.stream({ follow: 'r' }), { onError: () => 'Sorry' })).rejects.toThrow('Sorry');
});

test('a browser that leaves at once does not stop the run', async () => {
  const { open, opened } = gate();
  const agent = agentWith({ a: spy('write', () => opened) }, [{ script: 'await a({}); finish("ok")' }]);
  await toUIMessageStreamResponse(agent.stream('Go', { id: 'r' })).body.cancel();
  open();
  await expect.poll(async () => (await agent.list())[0]?.status, { timeout: 30_000 }).toBe('done');
});

test('what is not a stream, or an unknown option, is refused', () => {
  expect(() => toUIMessageStream(Promise.resolve({}))).toThrow('agent.stream');
  expect(() => toUIMessageStream(agentWith({}, []).stream('Go'), { sdkVersion: 4 })).toThrow('"sdkVersion"');
});
