import { afterAll, afterEach, beforeAll, expect, test } from 'vitest';
import { startFleet, until } from './fleet.js';

let fleet: Awaited<ReturnType<typeof startFleet>>;
beforeAll(async () => {
  fleet = await startFleet();
}, 180_000);
afterEach(() => fleet.killWorkers());
afterAll(() => fleet?.stop());

const namesOf = (id) => fleet.provider.callsOf(`${id}/`).map(({ name }) => name);
const start = (client, id, script, more = {}) => client.run('Go', { id, plan: { script }, ...more });

/** Resolves to the run once it is Temporal that waits for it. */
async function asleep(client, queue, id) {
  const workflow = fleet.temporal.client.workflow.getHandle(`${queue}/${id}`);
  await until(async () => (await workflow.fetchHistory()).events.some((one) => one.timerStartedEventAttributes), 100);
  expect((await workflow.describe()).raw.pendingActivities).toEqual([]);
  return client.get(id);
}

test("a script's loop takes one approval, and goes on at another worker when its own is killed", async () => {
  const client = await fleet.client('loop');
  const first = await fleet.worker('loop');
  const { requests } = await start(
    client,
    'loop',
    `for (let n = 1; n <= 30; n++) await pay({ name: 'loop/' + n }); finish('paid')`,
  );
  expect(requests).toMatchObject([{ calls: { length: 30 }, complete: true }]);

  const reply = fleet.provider.hold('loop/12');
  const running = client.respond('loop', requests[0].id, { type: 'approve' });
  await until(() => namesOf('loop').length === 12);
  await first.end('SIGKILL');
  reply();
  await fleet.worker('loop');
  expect(await running).toMatchObject({ status: 'done', answer: 'paid' });
  expect(namesOf('loop')).toEqual(requests[0].calls.map(({ input }) => input.name));
});

test('a long sleep holds no worker, and a cancel ends it and undoes what was done', async () => {
  const client = await fleet.client('long');
  await fleet.worker('long', { maxRuns: 1 });
  const script = `await book({ name: 'long/1' }); await sleep(30 * 86_400_000); await book({ name: 'long/2' })`;
  await start(client, 'long', script, { wait: false });
  const { status, resumeAt } = await asleep(client, 'long', 'long');
  expect([status, Math.round((resumeAt - Date.now()) / 86_400_000)]).toEqual(['paused', 30]);

  expect((await start(client, 'other', 'finish(1)')).answer).toBe(1);
  expect(await client.cancel('long')).toMatchObject({ reason: { code: 'cancelled' }, outstanding: [] });
  expect(namesOf('long')).toEqual(['long/1', 'long/1 undone']);
});

test('a sleep ends when it is due, though every worker has gone meanwhile, and does not hold up calls beside it', async () => {
  const client = await fleet.client('due');
  const first = await fleet.worker('due');
  const script = `const rest = sleep(30_000)
for (const n of [1, 2, 3]) await book({ name: 'due/' + n })
await rest
await book({ name: 'due/4' })
finish('woke')`;
  await start(client, 'due', script, { wait: false });
  const { resumeAt } = await asleep(client, 'due', 'due');
  expect(namesOf('due')).toEqual(['due/1', 'due/2', 'due/3']);
  await first.end('SIGKILL');
  await fleet.worker('due');

  expect(await until(async () => (await client.get('due')).answer, 200)).toBe('woke');
  const events = await fleet.agent().store.read('due');
  expect(events.findLast(({ type }) => type === 'attempt.started').at).toBeGreaterThanOrEqual(resumeAt);
  expect(namesOf('due')).toHaveLength(4);
});

test('a wait for a result times out with nobody there to resume it', async () => {
  const client = await fleet.client('hook');
  await fleet.worker('hook');
  const script = `finish(await hook({ name: 'late', ms: 2000 }).catch((error) => error.message))`;
  await start(client, 'hook', script, { wait: false });
  const last = await until(async () => (await client.get('hook')).steps.find(({ status }) => status === 'failed'), 200);
  expect(last.errors).toMatchObject([{ message: 'No result came in time.' }]);
});
