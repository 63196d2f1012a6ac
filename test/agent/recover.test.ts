import { memoryStore } from 'planchart';
import { simulatedClock } from 'planchart/testing';
import { expect, onTestFinished, test, vi } from 'vitest';
import { seed } from '../../src/testing/store-checks.js';
import { agentWith, gate, never, plan, spy, step } from './kit.js';

const planFor = (id, tool = 'put') => plan(step('s', tool, { id }));

/** Makes a run that nobody drives. Unless a signal is given, it has made no call yet. */
const paused = (agent, id, { tool = 'put', ...more } = {}) =>
  agent.run('Work', { id, plan: planFor(id, tool), signal: AbortSignal.abort(), ...more });

const outcomes = (results) => results.map(({ id, status }) => `${id} ${status}`);

test('it carries on paused runs with the options of resume, and leaves ended and waiting ones as they are', async () => {
  const agent = agentWith({ put: spy('idempotent'), pay: spy('write', undefined, { risk: 'high' }) }, []);
  await agent.run('Work', { id: 'ended', plan: planFor('ended') });
  await agent.run('Work', { id: 'asking', plan: planFor('asking', 'pay') });
  for (const id of 'ab') await paused(agent, id);
  const heard = new Set();
  expect(outcomes(await agent.recover({ onEvent: (_event, id) => heard.add(id) }))).toEqual(['a done', 'b done']);
  expect([[...heard].sort(), await agent.recover()]).toEqual([['a', 'b'], []]);
});

test('it carries on a waiting run only once its time has come', async () => {
  const store = memoryStore();
  const tools = { job: spy('write', (_input, context) => context.suspend({ timeoutMs: 60_000 })) };
  const at = (time) => agentWith(tools, [], { store, clock: simulatedClock(time) });
  const { status, resumeAt, requests } = await at(1e12).run('Work', { id: 'a', plan: planFor('a', 'job') });
  expect([status, await at(resumeAt - 1).recover()]).toEqual(['waiting', []]);
  const [result] = await at(resumeAt).recover();
  expect(result.id).toBe('a');
  expect(result.requests).not.toContainEqual(requests[0]);
});

test('a run that cannot be carried on is warned of, and stops no other, not even in its thread', async () => {
  const warned = vi.spyOn(console, 'warn').mockImplementation(() => {});
  onTestFinished(() => warned.mockRestore());
  const store = memoryStore();
  const pause = new AbortController();
  const before = agentWith({ put: spy('idempotent'), gone: spy('idempotent', () => pause.abort() ?? never()) }, [], {
    store,
  });
  await paused(before, 'needs a tool', { tool: 'gone', thread: 'chat', signal: pause.signal });
  await paused(before, 'fine', { thread: 'chat' });
  await seed(store, 'damaged');
  expect(outcomes(await agentWith({ put: spy('idempotent') }, [], { store }).recover())).toEqual(['fine done']);
  expect(warned.mock.calls.flat().sort()).toEqual([
    expect.stringMatching(/"damaged" was not recovered/),
    expect.stringMatching(/"needs a tool" was not recovered.*gone/),
  ]);
});

test('a run waits for the one that is driven in its thread, and other runs do not', async () => {
  const [called, answered, otherDone] = [gate(), gate(), gate()];
  const slow = spy('idempotent', () => Promise.all([called.open(), answered.opened]).then(() => 'ok'));
  const put = spy('idempotent');
  const agent = agentWith({ put, slow }, []);
  await paused(agent, 'earlier', { thread: 'chat' });
  await paused(agent, 'other');
  const later = agent.run('Work', { thread: 'chat', plan: planFor('later', 'slow') });
  await called.opened;
  const recovering = agent.recover({ onEvent: ({ type }) => type === 'run.ended' && otherDone.open() });
  await otherDone.opened;
  expect(put.calls).toEqual([{ id: 'other' }]);
  answered.open();
  expect([(await later).status, outcomes(await recovering)]).toEqual(['done', ['earlier done', 'other done']]);
});

test('pauseAfterMs counts from the call, and not afresh for each run of a thread', async () => {
  const clock = simulatedClock(1e12);
  const put = spy('idempotent', () => new Promise((resolve) => clock.setTimeout(() => resolve('ok'), 600)));
  const agent = agentWith({ put }, [], { clock });
  for (const id of 'abc') await paused(agent, id, { thread: 'chat' });
  const results = await agent.recover({ pauseAfterMs: 1000 });
  expect([put.calls, results.at(-1).status]).toEqual([[{ id: 'a' }, { id: 'b' }], 'paused']);
});

test('a bad option is refused by name, and an aborted signal starts nothing', async () => {
  const agent = agentWith({ put: spy('idempotent') }, []);
  await paused(agent, 'a');
  await expect(agent.recover({ pauseAfterMs: 'soon' })).rejects.toThrow(/agent.recover: "pauseAfterMs" must be/);
  expect(await agent.recover({ signal: AbortSignal.abort() })).toEqual([]);
});
