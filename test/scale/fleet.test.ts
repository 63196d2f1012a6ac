import { afterAll, afterEach, beforeAll, describe, expect, test } from 'vitest';
import { startFleet, until } from './fleet.js';
import { planOf } from './fleet-agent.mjs';

let fleet: Awaited<ReturnType<typeof startFleet>>;
beforeAll(async () => {
  fleet = await startFleet();
}, 180_000);
afterEach(({ task }) => task.concurrent || fleet.killWorkers());
afterAll(() => fleet?.stop());

const goalOf = (...args) => JSON.stringify(planOf(...args));
const namesOf = (id) => fleet.provider.callsOf(`${id}/`).map(({ name }) => name);
const pidsOf = (id) => fleet.provider.callsOf(`${id}/`).map(({ pid }) => pid);

async function journalOf(client, id) {
  const events = [];
  for await (const event of client.events(id)) events.push(event);
  return events;
}

test('200 runs over three workers, with workers killed and PostgreSQL crashed, all end with each effect made once', async () => {
  const { provider, postgres } = fleet;
  const client = await fleet.client('storm');
  const hire = () => fleet.worker('storm', { maxRuns: 25 });
  const workers = await Promise.all([hire(), hire(), hire()]);
  const ids = Array.from({ length: 200 }, (_, n) => `storm-${n}`);
  const toolsOf = (n) => ['book', 'mail', 'book', n % 4 ? 'book' : 'pay', 'book', 'mail'];

  /** A person, who approves, and settles a doubt by asking the provider. */
  async function attend(id, n) {
    let run = await client.run(goalOf(id, toolsOf(n), 150), { id });
    while (run.status === 'waiting') {
      const [{ id: requestId, kind, input }] = run.requests;
      const doubt = kind === 'doubt' && (namesOf(id).includes(input.name) ? 'happened' : 'not-happened');
      run = await client.respond(id, requestId, { type: doubt || 'approve' });
    }
    return run;
  }

  async function kill(pid, release) {
    const at = workers.findIndex((worker) => worker.pid === pid);
    await workers[at].end('SIGKILL');
    release();
    workers[at] = await hire();
  }
  const restart = (options) => (_, release) => Promise.all([postgres.restart(options), release()]);
  const blows = [kill, restart({ mode: 'immediate', downMs: 1000 }), kill, kill, restart({ mode: 'fast' })];
  // Replies stop after so many calls until the blow has fallen, so it lands on writes in flight however slow the machine.
  const strikes = blows.map((blow, i) => ({ blow, after: 100 + 200 * i, release: provider.hold(100 + 200 * i) }));
  async function havoc() {
    for (const { blow, after, release } of strikes) {
      const isAlive = ({ pid }) => workers.some((worker) => worker.pid === pid);
      const { pid } = await until(() => provider.calls.slice(after).find(isAlive));
      await blow(pid, release);
    }
  }
  const [runs] = await Promise.all([Promise.all(ids.map(attend)), havoc()]);

  expect(runs.filter(({ status }) => status !== 'done')).toEqual([]);
  expect(ids.map(namesOf)).toEqual(ids.map((id, n) => toolsOf(n).map((_, i) => `${id}/${i + 1}`)));
  const journals = await Promise.all(ids.map((id) => journalOf(client, id)));
  expect(journals.flat().filter(({ type }) => type === 'step.unknown').length).toBeGreaterThanOrEqual(3);
  const endings = ids.map((id) => fleet.temporal.client.workflow.getHandle(`storm/${id}`).result());
  expect(await Promise.all(endings)).toEqual(ids.map(() => 'done'));
});

describe.concurrent('a worker frozen past its lease, and then continued', () => {
  async function freezing(id, freeze) {
    const client = await fleet.client(id);
    const frozen = await fleet.worker(id, { freeze });
    const running = client.run(goalOf(id, ['book', 'book']), { id });
    await until(async () => (await client.get(id).catch(() => undefined))?.steps[0]?.attempts);
    async function thaw() {
      const before = await journalOf(client, id);
      frozen.signal('SIGCONT');
      expect(await until(() => frozen.failures[0])).toBe('lease-lost');
      await frozen.end('SIGKILL');
      expect(await journalOf(client, id)).toEqual(before);
    }
    return { client, frozen, running, thaw };
  }

  test('cannot append the outcome of its call, nor start the next', async () => {
    const [reply, finish] = [fleet.provider.hold('mid-call/1'), fleet.provider.hold('mid-call/2')];
    const { frozen, running, thaw } = await freezing('mid-call');
    await until(() => namesOf('mid-call').length);
    frozen.signal('SIGSTOP');
    const heir = await fleet.worker('mid-call');
    reply();
    await until(() => namesOf('mid-call').length === 2);
    await thaw();
    finish();
    expect((await running).status).toBe('done');
    expect(pidsOf('mid-call')).toEqual([frozen.pid, heir.pid]);
  });

  test('cannot start the call whose intent it had stored', async () => {
    const { client, running, thaw } = await freezing('intent', 'intent');
    const heir = await fleet.worker('intent');
    const { requests } = await running;
    expect(requests).toMatchObject([{ kind: 'doubt', stepId: 's1' }]);
    await thaw();
    expect(namesOf('intent')).toEqual([]);
    expect((await client.respond('intent', requests[0].id, { type: 'not-happened' })).status).toBe('done');
    expect(pidsOf('intent')).toEqual([heir.pid, heir.pid]);
  });

  test('may finish a call that it had begun, so that one is put in doubt and not made again', async () => {
    const { running, thaw } = await freezing('late', 'call');
    const heir = await fleet.worker('late');
    expect((await running).requests).toMatchObject([{ kind: 'doubt', stepId: 's1' }]);
    await thaw();
    expect(pidsOf('late')).not.toContain(heir.pid);
    expect(namesOf('late')).not.toContain('late/2');
  });
});

test('a run waits for approval with no worker alive, takes its response, and finishes on a new one', async () => {
  const client = await fleet.client('night');
  const first = await fleet.worker('night');
  const { requests } = await client.run(goalOf('night', ['book', 'pay']), { id: 'night' });
  const workflow = fleet.temporal.client.workflow.getHandle('night/night');
  await until(async () => !(await workflow.describe()).raw.pendingActivities.length);
  await first.end('SIGKILL');

  expect(await client.get('night')).toMatchObject({ status: 'waiting', requests: [{ kind: 'approval' }] });
  const approve = () => client.respond('night', requests[0].id, { type: 'approve' }, { wait: false });
  expect(await approve()).toMatchObject({ status: 'paused', requests: [] });
  await expect(approve()).rejects.toMatchObject({ code: 'stale-request' });
  expect(namesOf('night')).toEqual([]);

  const second = await fleet.worker('night');
  expect(await workflow.result()).toBe('done');
  expect(pidsOf('night')).toEqual([second.pid, second.pid]);
});

test('a worker that dies after a response does not make that response stale', async () => {
  const client = await fleet.client('answered');
  const first = await fleet.worker('answered');
  const { requests } = await client.run(goalOf('answered', ['pay', 'book']), { id: 'answered' });
  fleet.provider.hold('answered/1');
  const responding = client.respond('answered', requests[0].id, { type: 'approve' });
  await until(() => namesOf('answered').length);
  await first.end('SIGKILL');
  const second = await fleet.worker('answered');
  expect((await responding).status).toBe('done');
  expect(pidsOf('answered')).toEqual([first.pid, second.pid]);
});

describe.concurrent('a worker that is told to stop', () => {
  async function handingOver(id, tools, graceMs) {
    // A lease that long shows that the run is handed over, and not taken when it runs out.
    const agent = { store: { leaseMs: 3_600_000 } };
    const client = await fleet.client(id);
    const leaving = await fleet.worker(id, { agent, graceMs });
    const reply = fleet.provider.hold(`${id}/1`);
    const running = client.run(goalOf(id, tools, 50), { id });
    await until(() => namesOf(id).length);
    const heir = await fleet.worker(id, { agent });
    return { client, leaving, heir, reply, running, exited: leaving.end('SIGTERM') };
  }

  test('lets the write in flight finish, so that nothing is in doubt', async () => {
    const { leaving, heir, reply, running, exited } = await handingOver('gentle', Array(100).fill('mail'), 3_600_000);
    reply();
    expect(await exited).toBe(0);
    expect(leaving.failures).toEqual(['handed-over']);
    expect((await running).status).toBe('done');
    expect(namesOf('gentle')).toEqual(Array.from({ length: 100 }, (_, i) => `gentle/${i + 1}`));
    expect(pidsOf('gentle').at(-1)).toBe(heir.pid);
  });

  test('hands over a run that waits for a late commit, which the next worker finds and does not repeat', async () => {
    const agent = { store: { leaseMs: 3_600_000 }, settleMs: 3_600_000 };
    const client = await fleet.client('settling');
    const leaving = await fleet.worker('settling', { agent, graceMs: 3_600_000 });
    const commit = fleet.provider.commitLate('settling/1');
    const running = client.run(goalOf('settling', ['book', 'book']), { id: 'settling' });
    const looks = async () =>
      (await journalOf(client, 'settling').catch(() => [])).filter(({ finding }) => finding).length;
    await until(looks);
    expect(await leaving.end('SIGTERM')).toBe(0);
    expect(leaving.failures).toEqual(['handed-over']);
    expect(await client.get('settling')).toMatchObject({ status: 'paused', steps: [{ status: 'unknown' }, {}] });

    const before = await looks();
    const heir = await fleet.worker('settling', { agent });
    await until(async () => (await looks()) > before);
    commit();
    expect(await running).toMatchObject({ status: 'done', steps: [{ attempts: 1 }, { attempts: 1 }] });
    expect(pidsOf('settling')).toEqual([leaving.pid, heir.pid]);
  });

  test('cuts short a write that outlasts its grace, which the next worker reconciles', async () => {
    const { leaving, heir, running, exited } = await handingOver('brisk', ['book', 'book'], 100);
    expect(await exited).toBe(0);
    expect((await running).status).toBe('done');
    expect(pidsOf('brisk')).toEqual([leaving.pid, heir.pid]);
  });
});

test('while Temporal is away a new call changes nothing, and a run under way still ends', async () => {
  const client = await fleet.client('outage');
  await fleet.worker('outage');
  const { requests } = await client.run('Ask me', { id: 'outage-asked' });
  const reply = fleet.provider.hold('outage/1');
  const running = client.run(goalOf('outage', ['mail', 'mail']), { id: 'outage' });
  await until(() => namesOf('outage').length);
  const answer = () => client.respond('outage-asked', requests[0].id, { type: 'answer', text: 'This' });

  await fleet.temporal.restart(async () => {
    const refused = await Promise.allSettled([client.run('Ask me', { id: 'outage-new' }), answer()]);
    expect(refused.map(({ reason }) => reason?.code)).toEqual(['temporal-failed', 'temporal-failed']);
    reply();
    expect((await running).status).toBe('done');
  });
  expect(namesOf('outage')).toEqual(['outage/1', 'outage/2']);
  await expect(client.get('outage-new')).rejects.toMatchObject({ code: 'run-not-found' });
  const answered = await until(() => answer().catch((error) => expect(error.code).toBe('temporal-failed') && false));
  expect(answered).toMatchObject({ status: 'done', answer: 'This' });
});
