import { execFile } from 'node:child_process';
import { cpSync, mkdirSync, readdirSync, symlinkSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { promisify } from 'node:util';
import { createAgent, PlanchartError } from 'planchart';
import { temporalClient, temporalWorker } from 'planchart/temporal';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { tempFolder } from '../temp-folder.js';
import { startFleet, until } from './fleet.js';
import { planOf } from './fleet-agent.mjs';

let fleet: Awaited<ReturnType<typeof startFleet>>;
let client: Awaited<ReturnType<typeof temporalClient>>;
beforeAll(async () => {
  fleet = await startFleet();
  client = await fleet.client('main');
  await fleet.worker('main');
}, 180_000);
afterAll(() => fleet?.stop());

const goalOf = (...args) => JSON.stringify(planOf(...args));
const namesOf = (id) => fleet.provider.callsOf(`${id}/`).map(({ name }) => name);
const workflowOf = (id, queue = 'main') => fleet.temporal.client.workflow.getHandle(`${queue}/${id}`);
const untilIdle = (id) => until(async () => !(await workflowOf(id).describe()).raw.pendingActivities.length);

/** Starts a run, and resolves while its second write is in flight. */
async function underWay(id) {
  const reply = fleet.provider.hold(`${id}/2`);
  const running = client.run(goalOf(id, ['book', 'book', 'book']), { id });
  await until(() => namesOf(id).length === 2);
  return { running, reply };
}

describe.concurrent('the client', () => {
  test('gives the result that the agent reads, and hears each event once, in order', async () => {
    const heard = [];
    const options = { id: 'plain', plan: planOf('plain', ['book', 'mail']), onEvent: ({ seq }) => heard.push(seq) };
    const run = await client.run('Book and tell', options);
    expect(run).toMatchObject({ status: 'done', answer: 'finished', usage: { toolCalls: 2, modelCalls: 0 } });
    expect(run).toEqual(await fleet.agent().get('plain'));
    expect(await client.resume('plain')).toEqual(run);
    expect(await client.cancel('plain')).toEqual(run);
    const [{ seq }] = await client.list({ search: 'Book and tell' });
    expect(heard).toEqual(Array.from({ length: seq }, (_, i) => i + 1));
  });

  test('rejects with the very errors of the agent, and changes nothing', async () => {
    const agent = fleet.agent();
    const { requests, id } = await client.run(goalOf('misuse', ['pay']), { id: 'misuse' });
    const { running, reply } = await underWay('busy');
    const before = await agent.store.summary(id);
    const misuses = [
      ['run-exists', (it) => it.run('Again', { id })],
      ['run-not-found', (it) => it.resume('nobody')],
      ['run-not-found', (it) => it.cancel('nobody')],
      ['run-not-found', (it) => it.respond('nobody', 'r', { type: 'approve' })],
      ['run-busy', (it) => it.resume('busy')],
      ['stale-request', (it) => it.respond(id, 'another', { type: 'approve' })],
      ['invalid-response', (it) => it.respond(id, requests[0].id, { type: 'happened' })],
      ['invalid-response', (it) => it.respond(id, requests[0].id, { type: 'edit', plan: planOf(id, ['nothing']) })],
      ['invalid-options', (it) => it.run(' ')],
      ['invalid-options', (it) => it.run('x'.repeat(1_000_001))],
      ['invalid-options', (it) => it.cancel('')],
    ];
    for (const [code, misuse] of misuses) {
      const [remote, local] = [await misuse(client).catch((e) => e), await misuse(agent).catch((e) => e)];
      expect(remote).toBeInstanceOf(PlanchartError);
      expect([remote.code, remote.message, remote.runId]).toEqual([code, local.message, local.runId]);
    }
    expect(await agent.store.summary(id)).toEqual(before);
    reply();
    expect((await running).status).toBe('done');
  });

  test('takes one of many starts, and one of many responses, that come at once', async () => {
    const winners = async (call) =>
      (await Promise.allSettled(Array.from({ length: 8 }, call))).flatMap(({ value }) => value ?? []);
    const started = await winners(() => client.run(goalOf('race', ['pay']), { id: 'race' }));
    expect(started).toMatchObject([{ status: 'waiting' }]);
    const answered = await winners(() => client.respond('race', started[0].requests[0].id, { type: 'approve' }));
    expect(answered).toMatchObject([{ status: 'done' }]);
    expect(namesOf('race')).toEqual(['race/1']);
  });

  test('keeps goals, plans, outputs and responses far over the payload limit out of Temporal', async () => {
    const [goal, text] = ['秘'.repeat(1_000_000), 'secret '.repeat(500_000)];
    const plan = { steps: [{ id: 's1', tool: 'fetch', args: { name: 'confidential' } }] };
    const { requests } = await client.run(goal, { id: 'large', plan });
    const run = await client.respond('large', requests[0].id, { type: 'answer', text });
    expect([run.goal === goal, run.answer === text, run.steps[0].output.length]).toEqual([true, true, 3_900_000]);
    await workflowOf('large').result();
    const payloads = new Set();
    JSON.stringify(await workflowOf('large').fetchHistory(), (key, value) => {
      if (key === 'payloads') for (const { data } of value) payloads.add(atob(data));
      return value;
    });
    expect([...payloads].sort()).toEqual(['"done"', '"large"', '"open"', '"resume"']);
  });

  test('passes on an approval that skips one call and includes a pending one', async () => {
    const { steps } = planOf('some', ['pay', 'pay']);
    const pending = { id: 's3', tool: 'pay', args: { name: { $template: 'some/{{s1}}' } } };
    const { requests } = await client.run('Pay', { id: 'some', plan: { steps: [...steps, pending] } });
    expect(requests[0].calls).toMatchObject([{ stepId: 's1' }, { stepId: 's2' }, { pending: ['name'] }]);
    const run = await client.respond('some', requests[0].id, { type: 'approve', skip: [1], includePending: true });
    expect(run.steps.map(({ status }) => status)).toEqual(['succeeded', 'failed', 'succeeded']);
    expect(namesOf('some')).toEqual(['some/1', 'some/true']);
  });

  test('takes any id that the agent takes', async () => {
    const id = `a/b ${'語'.repeat(196)}`;
    expect(await client.run(goalOf('odd', ['book']), { id })).toMatchObject({ id, status: 'done' });
  });

  test('stops waiting on a signal, while the run goes on', async () => {
    const reply = fleet.provider.hold('left/1');
    const leave = new AbortController();
    const running = client.run(goalOf('left', ['mail', 'mail']), { id: 'left', signal: leave.signal });
    await until(() => namesOf('left').length);
    leave.abort();
    expect((await running).status).toBe('running');
    reply();
    expect(await workflowOf('left').result()).toBe('done');
  });

  test('waits on while onRequest answers in the worker', async () => {
    const agent = { approves: true };
    const [approving] = await Promise.all([fleet.client('auto', agent), fleet.worker('auto', { agent })]);
    expect((await approving.run(goalOf('auto', ['pay']))).status).toBe('done');
    expect((await approving.run('Ask me')).requests).toMatchObject([{ kind: 'question' }]);
  });

  test("passes on a worker's tool-missing, after which resume starts a new workflow", async () => {
    const lacking = await fleet.client('lacking');
    const { requests } = await fleet.agent().run(goalOf('lacking', ['pay']), { id: 'lacking' });
    const old = await fleet.worker('lacking', { agent: { without: 'pay' } });
    const error = await lacking.respond('lacking', requests[0].id, { type: 'approve' }).catch((thrown) => thrown);
    expect(error).toBeInstanceOf(PlanchartError);
    expect(error).toMatchObject({ code: 'tool-missing', runId: 'lacking' });
    await old.end('SIGTERM');
    await fleet.worker('lacking');
    expect((await lacking.resume('lacking')).status).toBe('done');
  });
});

describe.concurrent('a halted run', () => {
  async function halted(id) {
    const { steps } = planOf(id, ['book', 'mail']);
    const run = await client.run('Book, then give up', { id, plan: { steps } });
    const effects = [
      { stepId: 's1', undoable: true },
      { stepId: 's2', undoable: false },
    ];
    expect(run.requests).toMatchObject([{ kind: 'halted', reason: { code: 'impossible' }, effects }]);
    return (response) => client.respond(id, run.requests[0].id, response);
  }

  test.each([
    ['keep', ['s1', 's2'], []],
    ['undo', ['s2'], ['halted-undo/1 undone']],
  ])('holds no worker, stays as it is on a resume, and aborts on %s', async (type, left, undone) => {
    const id = `halted-${type}`;
    const respond = await halted(id);
    await untilIdle(id);
    expect((await client.resume(id)).requests).toMatchObject([{ kind: 'halted' }]);
    await expect(respond({ type: 'approve' })).rejects.toMatchObject({ code: 'invalid-response' });
    const run = await respond({ type });
    expect([run.reason.code, run.outstanding.map(({ stepId }) => stepId)]).toEqual(['impossible', left]);
    expect(namesOf(id)).toEqual([`${id}/1`, `${id}/2`, ...undone]);
    expect(await workflowOf(id).result()).toBe('aborted');
  });

  test('goes on with feedback', async () => {
    const respond = await halted('halted-continue');
    expect(await respond({ type: 'continue', feedback: 'Enough' })).toMatchObject({ status: 'done', answer: 'Enough' });
    expect(namesOf('halted-continue')).toHaveLength(2);
  });

  test('is undone by a cancel', async () => {
    await halted('halted-cancel');
    expect(await client.cancel('halted-cancel')).toMatchObject({ status: 'aborted', outstanding: [{ stepId: 's2' }] });
    expect(namesOf('halted-cancel').at(-1)).toBe('halted-cancel/1 undone');
  });

  test("gets the worker's budget again when it is continued", async () => {
    const [thrifty] = await Promise.all([
      fleet.client('thrifty'),
      fleet.worker('thrifty', { agent: { toolCalls: 2 } }),
    ]);
    const goal = goalOf('thrifty-more', ['book', 'book']);
    const { id, requests } = await thrifty.run(goal, {
      plan: { steps: [{ id: 'a', tool: 'book', args: { name: 'thrifty/a' } }] },
    });
    expect(requests).toMatchObject([{ kind: 'halted', reason: { code: 'budget' } }]);
    const run = await thrifty.respond(id, requests[0].id, { type: 'continue' });
    expect(run).toMatchObject({ status: 'done', usage: { toolCalls: 3 } });
  });
});

describe.concurrent('a cancel', () => {
  test.each([
    ['the client', (id) => client.cancel(id)],
    ['Temporal', (id) => workflowOf(id).cancel()],
  ])('from %s aborts a run under way, and undoes its effects', async (from, cancel) => {
    const id = `cancelled by ${from}`;
    const { running } = await underWay(id);
    await cancel(id);
    expect(await running).toMatchObject({ status: 'aborted', reason: { code: 'cancelled' }, outstanding: [] });
    expect(namesOf(id)).toEqual(['1', '2', '2 undone', '1 undone'].map((name) => `${id}/${name}`));
    expect(await workflowOf(id).result()).toBe('aborted');
  });

  test.each([
    ['a workflow', () => client],
    ['none', () => fleet.agent()],
  ])('aborts a waiting run that has %s', async (has, starter) => {
    const { id } = await starter().run('Ask me', { id: `has ${has}` });
    expect(await client.cancel(id)).toMatchObject({ status: 'aborted', reason: { code: 'cancelled' } });
    expect(await workflowOf(id).result()).toBe('aborted');
  });
});

describe.concurrent('the workflow', () => {
  test('closes once its run has been finished outside Temporal', async () => {
    const { requests } = await client.run(goalOf('outside', ['pay']), { id: 'outside' });
    await fleet.agent().respond('outside', requests[0].id, { type: 'approve' });
    expect(await workflowOf('outside').result()).toBe('done');
    expect(namesOf('outside')).toEqual(['outside/1']);
  });

  test('takes up a run that was answered outside Temporal and left paused', async () => {
    const { requests } = await client.run(goalOf('dropped', ['pay']), { id: 'dropped' });
    await untilIdle('dropped');
    const options = { signal: AbortSignal.abort() };
    expect((await fleet.agent().respond('dropped', requests[0].id, { type: 'approve' }, options)).status).toBe(
      'paused',
    );
    expect(await workflowOf('dropped').result()).toBe('done');
    expect(namesOf('dropped')).toEqual(['dropped/1']);
  });

  test('closes once its run has been deleted', async () => {
    await client.run('Ask me', { id: 'deleted' });
    await untilIdle('deleted');
    await fleet.agent().store.delete('deleted');
    expect(await workflowOf('deleted').result()).toBe('deleted');
  });

  test('leaves a blocked run alone until it is resumed', async () => {
    const blocked = await client.run('unplannable', { id: 'blocked' });
    expect(blocked.requests).toMatchObject([{ kind: 'blocked' }]);
    fleet.provider.calls.push({ name: 'mended', key: 'mended' });
    const completions = async () =>
      (await workflowOf('blocked').fetchHistory()).events.filter((event) => event.activityTaskCompletedEventAttributes);
    await until(async () => (await completions()).length > 1, 1000);
    expect(await client.get('blocked')).toEqual(blocked);
    expect((await client.resume('blocked')).requests).toMatchObject([{ kind: 'question' }]);
  });

  test('pauses its run when it is terminated, and resume starts another', async () => {
    const { running } = await underWay('terminated');
    await workflowOf('terminated').terminate();
    expect((await running).status).toBe('paused');
    expect((await client.resume('terminated')).status).toBe('done');
    expect(namesOf('terminated')).toEqual(['terminated/1', 'terminated/2', 'terminated/3']);
  });

  test('keeps its history short, however often it is woken', async () => {
    const { requests } = await client.run('Ask me', { id: 'restless' });
    const runIds = new Set();
    while (runIds.size < 3) {
      await client.resume('restless');
      await untilIdle('restless');
      const { runId, historyLength } = await workflowOf('restless').describe();
      expect(historyLength).toBeLessThan(300);
      runIds.add(runId);
    }
    const run = await client.respond('restless', requests[0].id, { type: 'answer', text: 'Still here' });
    expect(run.answer).toBe('Still here');
  });
});

describe('setting up', () => {
  test.each(Object.entries({ temporalClient, temporalWorker }))('%s refuses bad options', async (_, make) => {
    const { address } = fleet.temporal;
    const inMemory = createAgent({ tools: {}, planner: () => ({ steps: [], answer: 1 }) });
    await expect(make({ agent: inMemory, address })).rejects.toThrow(/keeps its runs in memory.*postgresStore/);
    await expect(make({ address })).rejects.toThrow('"agent" is missing');
    await expect(make({ agent: fleet.agent(), address, queue: 'q' })).rejects.toThrow('there is no option "queue"');
    await expect(make({ agent: fleet.agent(), address: `http://${address}` })).rejects.toThrow('a host and a port');
  });

  test('a namespace that does not exist is named, and no run is stored', async () => {
    const options = { agent: fleet.agent(), address: fleet.temporal.address, namespace: 'absent' };
    const lost = await temporalClient(options);
    onTestFinished(() => lost.close());
    const error = await lost.run('Ask me', { id: 'lost' }).catch((thrown) => thrown);
    expect(error).toMatchObject({ code: 'temporal-failed', message: expect.stringContaining('"absent"') });
    await expect(lost.get('lost')).rejects.toMatchObject({ code: 'run-not-found' });
  });

  /** Runs a program beside a copy of the package, as npm would install it, with or without Temporal's SDK. */
  async function installed(hasSdk, program) {
    const root = resolve(import.meta.dirname, '../..');
    const app = tempFolder();
    const modules = join(app, 'node_modules');
    mkdirSync(join(modules, 'planchart'), { recursive: true });
    for (const name of ['dist', 'package.json']) {
      cpSync(join(root, name), join(modules, 'planchart', name), { recursive: true });
    }
    for (const name of readdirSync(join(root, 'node_modules'))) {
      if (hasSdk || name !== '@temporalio') symlinkSync(join(root, 'node_modules', name), join(modules, name));
    }
    const start = `import { createAgent } from 'planchart';
      import { postgresStore } from 'planchart/postgres';
      import { temporalClient, temporalWorker } from 'planchart/temporal';
      const agent = createAgent({ tools: {}, planner: () => ({ steps: [], answer: 42 }), store: postgresStore(process.argv[1]) });
      const options = { agent, address: process.argv[2], taskQueue: 'installed' };`;
    const args = ['--input-type=module', '-e', `${start}\n${program}`, fleet.postgres.url, fleet.temporal.address];
    return (await promisify(execFile)(process.execPath, args, { cwd: app })).stdout;
  }

  test('an installed copy bundles its workflow, drives a run and lets the process end', async () => {
    const program = `const [worker, client] = [await temporalWorker(options), await temporalClient(options)];
      console.log((await client.run('Answer')).answer);
      await Promise.all([worker.stop(), client.close()]);`;
    expect(await installed(true, program)).toBe('42\n');
  });

  test("without Temporal's SDK, each says what to install", async () => {
    const program =
      'for (const make of [temporalClient, temporalWorker]) await make(options).catch((e) => console.log(e.message))';
    expect((await installed(false, program)).match(/npm install.*/g)).toEqual([
      'npm install @temporalio/client',
      'npm install @temporalio/worker @temporalio/activity @temporalio/workflow',
    ]);
  });
});
