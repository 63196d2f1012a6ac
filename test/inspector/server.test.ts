import { request } from 'node:http';
import { createAgent, memoryStore } from 'planchart';
import { exportRun, serveInspector } from 'planchart/inspector';
import { expect, onTestFinished, test, vi } from 'vitest';
import { agentWith, gate, plan, spy, step, untilAborted } from '../agent/kit.js';
import { play } from './scenes.js';

async function serve(options) {
  const inspector = await serveInspector(options);
  onTestFinished(inspector.close);
  const url = new URL(inspector.url);
  const at = (path, query = {}) => `${url.origin}${path}${url.search}&${new URLSearchParams(query)}`;
  const get = async (path, query?) => (await fetch(at(path, query))).json();
  async function post(run, command, headers = {}) {
    const response = await fetch(at('/command', { run }), { method: 'POST', body: JSON.stringify(command), headers });
    return [response.status, await response.text()];
  }
  return { close: inspector.close, url, at, get, post };
}

async function waiting(execute?) {
  const pay = spy('write', execute, { risk: 'high' });
  const agent = agentWith({ pay }, [plan(step('s1', 'pay'))]);
  const { requests } = await agent.run('Pay', { id: 'r' });
  return { agent, pay, approve: { type: 'respond', requestId: requests[0].id, response: { type: 'approve' } } };
}

const statusWith = (url, headers) =>
  new Promise((resolve) => request(url, { headers }, (response) => resolve(response.resume().statusCode)).end());

test('the page is served on 127.0.0.1, and its URL opens the run that was asked for', async () => {
  const { url } = await serve({ store: memoryStore(), runId: 'a b/#' });
  expect([url.hostname, new URLSearchParams(url.hash.slice(1)).get('run')]).toEqual(['127.0.0.1', 'a b/#']);
  expect(await (await fetch(url)).text()).toContain("default-src 'none'");
});

test('every route needs the token of this very server', async () => {
  const { store } = await play('approved');
  const [{ url, at }, other] = [await serve({ store }), await serve({ store })];
  for (const path of ['/', '/runs', '/events', '/export']) {
    expect((await fetch(at(path, { run: 'approved' }))).status).toBe(200);
    for (const search of ['', '?token=', other.url.search]) {
      expect((await fetch(`${url.origin}${path}${search}`)).status).toBe(403);
    }
  }
});

test('another Host or Origin is refused even with the token, and changes nothing', async () => {
  const { agent, pay, approve } = await waiting();
  const { url, post } = await serve({ agent });
  expect(await statusWith(url, { host: `localhost:${url.port}` })).toBe(200);
  expect(await statusWith(url, { host: `other.test:${url.port}` })).toBe(403);
  for (const origin of ['http://other.test', 'null', `${url.origin}0`]) {
    expect((await post('r', approve, { origin }))[0]).toBe(403);
  }
  expect([pay.calls, (await agent.get('r')).status]).toEqual([[], 'waiting']);
});

test('runs are listed a page at a time, and can be searched', async () => {
  const agent = createAgent({ tools: {}, planner: () => ({ steps: [], answer: 1 }) });
  for (let i = 0; i < 60; i++) await agent.run(`Goal ${i}`, { id: `r${i}` });
  const { get } = await serve({ agent });
  const first = await get('/runs');
  const second = await get('/runs', { after: first.runs.at(-1).id });
  expect([first.runs.length, first.more, second.runs.length, second.more]).toEqual([50, true, 10, false]);
  expect((await get('/runs', { search: 'GOAL 42' })).runs.map(({ id }) => id)).toEqual(['r42']);
  expect((await get('/runs', { status: 'waiting' })).runs).toEqual([]);
});

test('the page gets only the events that it lacks, and none of a run that has not started', async () => {
  const { store, events } = await play('replanned');
  const { get, at } = await serve({ store });
  const update = await get('/events', { run: 'replanned', after: 5 });
  expect(update).toEqual({ events: events.slice(5), status: 'done', canAct: false });
  expect(await get('/events', { run: 'later', after: 0 })).toEqual({ events: [], canAct: false });
  expect((await fetch(at('/events', { run: 'replanned', after: 'x' }))).status).toBe(400);
});

test('an approval is acknowledged while the run goes on, and a repeat of it is refused', async () => {
  const { open, opened } = gate();
  const { agent, pay, approve } = await waiting(() => opened);
  const close = vi.fn();
  const { post } = await serve({ store: agent.store, agentFor: async () => ({ agent, close }) });
  expect((await post('r', approve))[0]).toBe(200);
  expect(close).not.toHaveBeenCalled();
  open('paid');
  await vi.waitFor(() => expect(close).toHaveBeenCalledOnce());
  expect((await post('r', approve))[0]).toBe(409);
  expect([pay.calls.length, (await agent.get('r')).status, close.mock.calls.length]).toEqual([1, 'done', 2]);
});

test('a command that cannot be carried out says why, and the run still waits', async () => {
  const { agent, approve } = await waiting();
  const [reader, driver] = [await serve({ store: agent.store }), await serve({ agent })];
  expect(await reader.post('r', approve)).toEqual([400, expect.stringContaining('has no agent for it')]);
  expect(await driver.post('r', { type: 'run' })).toEqual([400, expect.stringContaining('of type respond, resume')]);
  expect((await driver.post('r', { ...approve, response: { type: 'happened' } }))[0]).toBe(400);
  expect((await driver.post('r', { type: 'respond' }))[0]).toBe(409);
  expect((await driver.post('nope', approve))[0]).toBe(404);
  expect((await agent.get('r')).status).toBe('waiting');
});

test('closing pauses a run that the page set going', async () => {
  const { agent, pay, approve } = await waiting(untilAborted);
  const { post, close } = await serve({ agent });
  await post('r', approve);
  await vi.waitFor(() => expect(pay.calls).toHaveLength(1));
  await close();
  expect((await agent.get('r')).status).toBe('paused');
});

test('bad options and a taken port are named', async () => {
  const store = memoryStore();
  const { url } = await serve({ store });
  await expect(serveInspector({})).rejects.toThrow('needs a "store" or an "agent"');
  await expect(serveInspector({ store, port: 70_000 })).rejects.toThrow('"port" must be');
  await expect(serveInspector({ store, port: Number(url.port) })).rejects.toThrow(`port ${url.port} is in use`);
});

const archiveIn = (html) => JSON.parse(html.match(/<script id="archive"[^>]*>(.*?)<\/script>/s)[1]);

test('an export holds the run and its inner runs', async () => {
  const { store, events } = await play('nested');
  expect(archiveIn(await exportRun(store, 'nested'))).toEqual([
    { id: 'nested', status: 'done', events },
    { id: 'nested/s1', status: 'done', events: await store.read('nested/s1') },
  ]);
  await expect(exportRun(store, 'nope')).rejects.toMatchObject({ code: 'run-not-found' });
});

test('an export holds the inner runs that a script started', async () => {
  const { store, run } = await play('scripted');
  const ids = archiveIn(await exportRun(store, 'scripted')).map(({ id }) => id);
  expect(ids).toEqual(['scripted', `scripted/${run.steps.at(-1).id}`]);
});

test("an export keeps markup in a goal as data, and leaves out the app's meta", async () => {
  const goal = "</script><!-- <script> $& $' <body>";
  const agent = agentWith({}, [plan()]);
  await agent.run(goal, { id: 'r', meta: { tenant: 'private-tenant' } });
  const html = await exportRun(agent.store, 'r');
  expect(archiveIn(html)[0].events[0].goal).toBe(goal);
  expect(html).not.toContain('private-tenant');
});
