import { createAgent } from 'planchart';
import { describe, expect, test } from 'vitest';
import * as z from 'zod';
import { limits } from '../../machines/limits.js';
import { approve, failWith, plan, respond, spy, step } from '../agent/kit.js';
import { bookings, flight, forms } from './kit.js';

const png = { mediaType: 'image/png', data: 'aGk=' };

test.each([
  ...['', 1, null, 'a\n', 'x'.repeat(201)].map((value) => ['thread', value]),
  ...[-1, '5', Number.NaN, null].map((value) => ['pauseAfterMs', value]),
  ...['text', 1, null, { type: 'nothing' }, () => {}].map((value) => ['output', value]),
  ...[
    png,
    null,
    [null],
    [{ data: 'aGk=' }],
    [{ ...png, data: 1 }],
    [{ ...png, data: 'not base64!' }],
    [{ ...png, data: new Uint8Array() }],
    [{ ...png, name: 'a' }],
    [{ ...png, url: 'https://example.com/a.png' }],
    [{ mediaType: 'image/png', url: 'file:///a.png' }],
    [{ ...png, data: new Uint8Array(limits.attachmentChars) }],
  ].map((value) => ['attachments', value]),
])('a wrong %s (%#) is refused by name, and leaves no run', async (name, value) => {
  const agent = bookings().agent([plan()]);
  const refusal = { code: 'invalid-options', message: expect.stringContaining(name) };
  await expect(agent.run('Go', { [name]: value })).rejects.toMatchObject(refusal);
  expect(await agent.list()).toEqual([]);
});

test.each([
  ['context', () => createAgent({ tools: {}, context: {} })],
  ['instructions', () => createAgent({ tools: {}, instructions: 1 })],
  [
    'instructions',
    () =>
      bookings()
        .agent([], { instructions: () => 1 })
        .run('Go'),
  ],
  ['output', () => createAgent({ tools: {}, output: 'text' })],
  ['retry', () => spy('read', undefined, { retry: 3 })],
  ['maxAttempts', () => spy('read', undefined, { retry: { maxAttempts: 0 } })],
  ['retry', () => spy('read', undefined, { retry: { tries: 2 } })],
  ['"text"', (agent) => agent.steer('a', ' ')],
  ['"text"', (agent) => agent.steer('a', 1)],
  ['"before"', (agent) => agent.fork('a', { before: 'nowhere' })],
  ['"before"', (agent) => agent.fork('a', {})],
  ['"before"', (agent) => agent.fork('a')],
  ['thread', (agent) => agent.fork('a', { before: 's1', thread: 't' })],
  ['thread', (agent) => agent.resume('a', { thread: 't' })],
  ['thread', (agent) => agent.list({ thread: 1 })],
  ['pauseAfterMs', (agent) => agent.resume('a', { pauseAfterMs: -1 })],
  ['pauseAfterMs', (agent) => agent.recover({ pauseAfterMs: 'soon' })],
])('a wrong %s (%#) is refused by name', async (name, misuse) => {
  const agent = bookings().agent([plan(flight)]);
  await agent.run('Go', { id: 'a' });
  const refusal = { code: expect.stringMatching(/^invalid-/), message: expect.stringContaining(name) };
  await expect((async () => misuse(agent))()).rejects.toMatchObject(refusal);
});

test('a wrong timeoutMs of suspend is named in the doubt, as the tool has run', async () => {
  const job = spy('write', (_, { suspend }) => suspend({ timeoutMs: 'soon' }));
  const run = await bookings(undefined, { job })
    .agent([plan(step('j', 'job'))])
    .run('Go');
  expect(run.requests).toMatchObject([{ kind: 'doubt', message: expect.stringContaining('timeoutMs') }]);
});

test('attachments reach the planner as base64, also after a resume', async () => {
  const { agent } = bookings();
  const attachments = [{ ...png, data: Buffer.from('hi') }, { url: 'data:image/png;base64,aGk=' }];
  const waiting = await agent([{ question: '?' }]).run('Go', { attachments });
  const next = agent([plan()]);
  await respond(next, waiting, { type: 'answer', text: 'Yes' });
  expect(next.asked[0].attachments).toEqual([png, png]);
});

test.each([1, 5])("a tool's own retry allows %i attempts, whatever the agent's", async (maxAttempts) => {
  const look = spy('read', failWith(503), { retry: { maxAttempts } });
  await bookings(undefined, { look })
    .agent([plan(step('l', 'look'))])
    .run('Go');
  expect(look.calls).toHaveLength(maxAttempts);
});

describe.each(forms)('the output of %s', (_, planOf) => {
  const output = z.object({ n: z.number().transform((n) => n * 2) });
  const pay = step('s1', 'pay', { to: 'Oslo' });
  const fitting = { steps: [], answer: { n: 2 } };

  test('is repaired if it does not fit, with no second call, and is then parsed', async () => {
    const world = bookings();
    const again = planOf([flight]);
    const agent = world.agent([again, again, fitting]);
    const run = await agent.run('Go', { output });
    expect(agent.asked[1]).toMatchObject({ reason: 'repair', problems: [expect.stringContaining('output schema')] });
    expect([run.answer, (await agent.get(run.id)).answer, world.log]).toEqual([{ n: 4 }, { n: 4 }, ['flight Oslo']]);
  });

  test('is checked by a process that was given no schema', async () => {
    const { agent } = bookings();
    const waiting = await agent([planOf([pay])]).run('Go', { output: z.object({ n: z.number() }) });
    expect(await respond(agent([fitting]), waiting, approve)).toMatchObject({ answer: { n: 2 } });
  });

  test('ends the run if it never fits', async () => {
    const run = await bookings()
      .agent(() => planOf([]), { output })
      .run('Go');
    expect(run.reason).toMatchObject({ code: 'invalid-plan', message: expect.stringContaining('output schema') });
  });
});

test('a transform of the output that throws is a misfit', async () => {
  const output = z.string().transform((text) => JSON.parse(text));
  const run = await bookings()
    .agent([plan(), { steps: [], answer: '[1]' }])
    .run('Go', { output });
  expect(run.answer).toEqual([1]);
});
