import { expect, onTestFinished, test, vi } from 'vitest';
import { createActor, toPromise } from 'xstate';
import { agentWith, journalOf, plan, spy, step, untilAborted } from '../agent/kit.js';
import { example, serveRoute } from './apps-page.js';

async function waitingRun() {
  const pay = spy('write', () => 'a\n\ndata: forged\r\nid: 999', { risk: 'high' });
  const agent = agentWith({ pay }, [plan(step('s1', 'pay'))]);
  const { requests } = await agent.run('Pay', { id: 'r' });
  const { url, streams } = await serveRoute(agent);
  const get = (cursor?, id = 'r', signal?) =>
    fetch(`${url}/runs/${id}`, { signal, headers: cursor === undefined ? {} : { 'last-event-id': String(cursor) } });
  return { agent, streams, get, approve: () => agent.respond('r', requests[0].id, { type: 'approve' }) };
}

const eventsOf = async (response) =>
  [...(await response.text()).matchAll(/^data: (.*)/gm)].map(([, e]) => JSON.parse(e));

test('the route follows a run through a wait, and ends with it', async () => {
  const { agent, get, approve } = await waitingRun();
  const response = await get();
  expect(response.headers.get('content-type')).toBe('text/event-stream');
  await approve();
  expect(await eventsOf(response)).toEqual(await journalOf(agent, 'r'));
});

test('the route resumes after any cursor, and answers 204 once there is nothing more', async () => {
  const { agent, get, approve } = await waitingRun();
  await approve();
  const journal = await journalOf(agent, 'r');
  for (let cursor = 0; cursor < journal.length; cursor++) {
    expect(await eventsOf(await get(cursor))).toEqual(journal.slice(cursor));
  }
  expect((await get(journal.length)).status).toBe(204);
  expect((await get(journal.length + 5)).status).toBe(204);
});

test('the route stops following when the client leaves', async () => {
  const { get, streams } = await waitingRun();
  const leave = new AbortController();
  await get(undefined, 'r', leave.signal);
  leave.abort();
  await expect(streams[0].over).resolves.toBeUndefined();
});

test('the route refuses a bad cursor and an unknown run', async () => {
  const { get } = await waitingRun();
  for (const cursor of ['x', -1, 1.5]) expect((await get(cursor)).status).toBe(400);
  expect((await get(0, 'other')).status).toBe(404);
});

test('the route breaks the connection, so that a browser retries, when the store fails', async () => {
  const { agent, get } = await waitingRun();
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
