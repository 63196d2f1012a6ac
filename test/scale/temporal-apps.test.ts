import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import * as z from 'zod';
import { startFleet, until } from './fleet.js';
import { planOf } from './fleet-agent.mjs';

let fleet: Awaited<ReturnType<typeof startFleet>>;
let client: Awaited<ReturnType<typeof fleet.client>>;
let worker: Awaited<ReturnType<typeof fleet.worker>>;
beforeAll(async () => {
  fleet = await startFleet();
  client = await fleet.client('main');
  worker = await fleet.worker('main');
}, 180_000);
afterAll(() => fleet?.stop());

const goalOf = (...args) => JSON.stringify(planOf(...args));
const namesOf = (id) => fleet.provider.callsOf(`${id}/`).map(({ name }) => name);
async function all(parts) {
  const heard = [];
  for await (const part of parts) heard.push(part);
  return heard;
}

describe.concurrent('on Temporal', () => {
  test('a later turn of a thread takes back what an earlier one did', async () => {
    const goal = goalOf('turn', ['book']);
    await client.run(goal, { thread: 'chat' });
    expect(await client.run('Take it back', { thread: 'chat' })).toMatchObject({ status: 'done', answer: goal });
    expect(namesOf('turn')).toEqual(['turn/1', 'turn/1 undone']);
    expect(await client.list({ thread: 'chat' })).toHaveLength(2);
  });

  test("a tool gets the context that the worker makes from the run's meta", async () => {
    const plan = { ...planOf('who', ['whoami']), answer: { $from: 's1' } };
    const output = z.object({ user: z.string(), pid: z.number() });
    const run = await client.run('Who am I?', { plan, meta: { user: 'ann' }, output });
    expect(run.answer).toEqual({ user: 'ann', pid: worker.pid });
  });

  test("a worker holds the answer to the client's schema", async () => {
    const run = await client.run(goalOf('misfit', []), { output: z.number() });
    expect(run).toMatchObject({ status: 'aborted', reason: { code: 'invalid-plan' } });
    expect(run.reason.message).toContain('output schema');
  });

  test('a steer reaches a run that a worker drives, and one that waits', async () => {
    const reply = fleet.provider.hold('steered/1');
    const running = client.run(goalOf('steered', ['book', 'book']), { id: 'steered' });
    await until(() => namesOf('steered').length === 1);
    await client.steer('steered', 'One is enough.');
    reply();
    expect(await running).toMatchObject({ status: 'done', answer: 'One is enough.' });
    expect(namesOf('steered')).toEqual(['steered/1']);

    const { id } = await client.run(goalOf('unpaid', ['pay']));
    expect(await client.steer(id, 'Do not pay.')).toMatchObject({ status: 'done', answer: 'Do not pay.' });
    expect(namesOf('unpaid')).toEqual([]);
  });

  test('a fork repeats nothing that came before its point', async () => {
    const { id } = await client.run(goalOf('forked', ['book', 'whoami']));
    const fork = await client.fork(id, { before: 's2', plan: planOf('forked', ['book', 'whoami']) });
    expect(fork).toMatchObject({ status: 'done', forkOf: { id, before: 's2' } });
    expect(namesOf('forked')).toEqual(['forked/1']);
  });

  test('a suspended call takes its result, or is looked for once its time is up', async () => {
    const plan = { ...planOf('hook', ['order']), answer: { $from: 's1' } };
    const { id, requests } = await client.run('Wait for it', { plan });
    expect(await client.respond(id, requests[0].id, { type: 'result', output: 7 })).toMatchObject({ answer: 7 });

    const late = await client.run(goalOf('late', ['order'], 1500));
    expect(late.requests).toMatchObject([{ kind: 'result' }]);
    await until(async () => (await client.get(late.id)).requests[0]?.id !== late.requests[0].id, 200);
  });

  test('a stream tells of steps, requests and the answer, and can be joined', async () => {
    const first = await all(client.stream(goalOf('told', ['book', 'pay']), { id: 'told' }));
    const { request } = first.find(({ type }) => type === 'request');
    expect(first[0]).toEqual({ type: 'start', id: 'told' });
    expect((await all(client.stream({ follow: 'told' }))).at(-1)).toEqual(first.at(-1));

    const respond = { requestId: request.id, response: { type: 'approve' } };
    const rest = await all(client.stream({ resume: 'told', respond }));
    expect(rest).toContainEqual({ type: 'text', text: 'finished' });
    expect(rest.at(-1).result.steps.map(({ status }) => status)).toEqual(['succeeded', 'succeeded']);
  });
});
