import { expect, onTestFinished, test, vi } from 'vitest';
import { createActor, toPromise } from 'xstate';
import { agentWith, gate, plan, spy, step, untilAborted } from '../agent/kit.js';
import { example, serveRoute } from './apps-page.js';

async function slowRun() {
  const { open, opened } = gate();
  const agent = agentWith({ slow: spy('read', () => opened) }, [{ ...plan(step('s1', 'slow')), answer }]);
  const running = agent.run('Go', { id: 'r' });
  await agent.get('r');
  onTestFinished(() => open() ?? running);
  const { url, streams } = await serveRoute(agent);
  return { agent, streams, open, get: (id = 'r', signal?) => fetch(`${url}/runs/${id}`, { signal }) };
}

const answer = 'a\n\ndata: forged\r\nid: 999';

test('the route follows a run, and ends with it', async () => {
  const { get, open } = await slowRun();
  const response = await get();
  expect(response.headers.get('content-type')).toBe('text/event-stream');
  open();
  const parts = [...(await response.text()).matchAll(/^data: (.*)/gm)].map(([, part]) => JSON.parse(part));
  expect(parts.slice(-2)).toMatchObject([{ text: answer }, { result: { status: 'done' } }]);
  expect((await get('other')).status).toBe(404);
});

test('the route stops following when the client leaves', async () => {
  const { get, streams } = await slowRun();
  const leave = new AbortController();
  await get('r', leave.signal);
  leave.abort();
  await expect(streams[0].over).resolves.toBeUndefined();
});

test('the route breaks the connection, so that a browser retries, when the store fails', async () => {
  const { agent, get } = await slowRun();
  const logged = vi.spyOn(console, 'error').mockImplementation(() => {});
  onTestFinished(() => logged.mockRestore());
  vi.spyOn(agent.store, 'summary').mockRejectedValueOnce(new Error('gone'));
  await expect(get()).rejects.toThrow();
  expect(logged).toHaveBeenCalledOnce();
});

test('an outer chart learns how the run that it invoked ended, and can cancel it', async () => {
  const ticketFor = await example('ticketFor');
  const solved = createActor(ticketFor(agentWith({ a: spy('read') }, [plan(step('s1', 'a'))]))).start();
  await toPromise(solved);
  expect(solved.getSnapshot().value).toBe('solved');

  const slow = spy('read', untilAborted);
  const agent = agentWith({ slow }, [plan(step('s1', 'slow'))]);
  const withdrawn = createActor(ticketFor(agent)).start();
  await expect.poll(() => slow.calls.length).toBe(1);
  withdrawn.send({ type: 'withdraw' });
  await toPromise(withdrawn);
  expect(withdrawn.getSnapshot().value).toBe('escalated');
  expect(await agent.list()).toMatchObject([{ status: 'aborted' }]);
});
