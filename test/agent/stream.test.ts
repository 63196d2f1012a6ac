import { join } from 'node:path';
import { AskError, memoryStore } from 'planchart';
import { sqliteStore } from 'planchart/sqlite';
import { expect, onTestFinished, test, vi } from 'vitest';
import { tempFolder } from '../temp-folder.js';
import { agentWith, approve, gate, httpError, journalOf, plan, spy, step, untilAborted } from './kit.js';

/** Reads parts up to the first that `isLast` accepts, and leaves the stream open. */
async function readUntil(stream, isLast = (_part) => false) {
  const parts = [];
  for (let next = await stream.next(); !next.done; next = await stream.next()) {
    parts.push(next.value);
    if (isLast(next.value)) break;
  }
  return parts;
}

const isText = ({ type }) => type === 'text';
const isStep = ({ type }) => type === 'step';
const brief = (parts) =>
  parts.map(({ type, text, step, request, response, result }) =>
    [type, text, step?.id, step?.status, request?.kind, response, result?.status].filter(Boolean).join(' '),
  );
const briefOf = async (stream) => brief(await readUntil(stream));

/** A planner that writes "Hello" and " there", and waits between the two. */
const writing =
  (between?) =>
  async (_request, { onText }) => {
    onText?.('Hello');
    await between;
    onText?.(' there');
    return { steps: [], answer: 'Hello there' };
  };

test('steps come as they happen, then the answer of a function planner, then the result', async () => {
  const agent = agentWith({ a: spy('read'), b: spy('write') }, [plan(step('s1', 'a', { q: 1 }), step('s2', 'b'))]);
  const parts = await readUntil(agent.stream('Go', { id: 'r' }));
  expect(brief(parts)).toEqual([
    'start',
    'step s1 running',
    'step s1 succeeded',
    'step s2 running',
    'step s2 succeeded',
    'text ok',
    'result done',
  ]);
  expect(parts[0].id).toBe('r');
  expect(parts[2].step).toEqual({ id: 's1', tool: 'a', status: 'succeeded', input: { q: 1 } });
  expect(parts.at(-1).result).toMatchObject({ id: 'r', answer: 'ok', steps: [{ id: 's1' }, { id: 's2' }] });
});

test.each([
  ['finish("Done")', ['Done']],
  ['finish({ total: 3 })', ['{"total":3}']],
  ['finish()', []],
])('the text of %s is its answer', async (script, texts) => {
  const parts = await readUntil(agentWith({}, [{ script }]).stream('Go'));
  expect(parts.filter(isText).map(({ text }) => text)).toEqual(texts);
});

test('text arrives while the planner is still writing', async () => {
  const { open, opened } = gate();
  const stream = agentWith({}, writing(opened)).stream('Go');
  expect(brief(await readUntil(stream, isText))).toEqual(['start', 'text Hello']);
  open();
  expect(await briefOf(stream)).toEqual(['text  there', 'result done']);
});

test.each([
  ['is cut off', () => Promise.reject(new AskError('transient', 'broke off')), ['text Second', 'result done']],
  ['is refused', () => ({ steps: [step('s1', 'none')] }), ['text Second', 'result done']],
  ['ends with another answer', () => ({ steps: [], answer: 'Other' }), ['text Other', 'result done']],
  ['blocks the run', () => Promise.reject(new Error('no key')), ['request blocked', 'result waiting']],
])('text is taken back when its reply %s', async (_, ending, rest) => {
  const { open, opened } = gate();
  let asks = 0;
  const stream = agentWith({}, (_request, { onText }) => {
    onText(asks++ ? 'Second' : 'First');
    return asks > 1 ? { steps: [], answer: 'Second' } : opened.then(ending);
  }).stream('Go');
  await readUntil(stream, isText);
  open();
  expect(await briefOf(stream)).toEqual(['reset', ...rest]);
});

test.each([
  ['a verifier', { verifier: () => true }, {}],
  ['an output schema', {}, { output: { type: 'string' } }],
  ['another candidate', { candidates: 2 }, {}],
])('text that %s may overrule is held back', async (_, options, runOptions) => {
  const stream = agentWith({}, writing(), options).stream('Go', runOptions);
  expect(await briefOf(stream)).toEqual(['start', 'text Hello there', 'result done']);
});

test('text is taken back when the run is steered', async () => {
  const agent = agentWith({}, (request, context) =>
    request.replans.length ? { steps: [], answer: 'Olá' } : writing(untilAborted({}, context))(request, context),
  );
  const stream = agent.stream('Go', { id: 'r' });
  await readUntil(stream, isText);
  await agent.steer('r', 'In Portuguese');
  expect(await briefOf(stream)).toEqual(['reset', 'text Olá', 'result done']);
});

test('a stream that is out of time says when to come back', async () => {
  const stream = agentWith({}, [{ script: 'await sleep(3600000)' }]).stream('Go', { pauseAfterMs: 600_000 });
  expect((await readUntil(stream)).at(-1).result).toMatchObject({ status: 'paused', resumeAt: expect.any(Number) });
});

test('no part holds a prompt, a script, meta, an output or the details of an error', async () => {
  const tools = {
    read: spy('read', () => 'SECRET output'),
    fail: spy('read', () => Promise.reject(httpError(400, { body: 'SECRET detail' }))),
    pay: spy('write', undefined, { risk: 'high' }),
  };
  const script = 'await read({}); try { await fail({}) } catch {}; await pay({ cents: 5 }) // SECRET script';
  const planner = (_request, { reportExchange }) => {
    reportExchange({ model: 'm', prompt: 'SECRET prompt', reply: 'SECRET reply' });
    return { script };
  };
  const agent = agentWith(tools, planner, { instructions: 'SECRET instructions' });
  const parts = await readUntil(agent.stream('Go', { id: 'r', meta: { key: 'SECRET meta' } }));
  const secretsIn = (value) => new Set(JSON.stringify(value).match(/SECRET \w+/g));
  expect(secretsIn(await journalOf(agent, 'r')).size).toBe(6);
  expect([...secretsIn(parts)]).toEqual([]);
  expect(parts.findLast(isStep).step).toMatchObject({ tool: 'fail', status: 'failed', error: 'HTTP 400' });
  expect(parts.at(-2).request.calls).toMatchObject([{ tool: 'pay', input: { cents: 5 } }]);
  expect([...secretsIn(await readUntil(agent.stream({ follow: 'r' }, { stepOutputs: true })))]).toEqual([
    'SECRET output',
  ]);
});

test('a script that is itself up for approval is shown', async () => {
  const script = 'await pay({})';
  const agent = agentWith({ pay: spy('write') }, [{ script }], { approval: 'always' });
  expect((await readUntil(agent.stream('Go'))).at(-2).request.plan).toEqual({ script });
});

test('a response carries the run on, after a summary of what came before; a second one is refused', async () => {
  const pay = spy('write', undefined, { risk: 'high' });
  const agent = agentWith({ read: spy('read'), pay }, [{ script: 'await read({}); await pay({}); finish("Paid")' }]);
  const first = await readUntil(agent.stream('Go', { id: 'r' }));
  expect(brief(first).slice(-2)).toEqual(['request approval', 'result waiting']);
  const target = { resume: 'r', respond: { requestId: first.at(-2).request.id, response: approve } };
  const rest = (await briefOf(agent.stream(target))).filter((part) => part !== 'step s2 running');
  const whole = [
    'start',
    'step s1 succeeded',
    'closed approval approve',
    'step s2 succeeded',
    'text Paid',
    'result done',
  ];
  expect(rest).toEqual(whole);
  expect(await briefOf(agent.stream({ follow: 'r' }))).toEqual(whole);
  expect(await briefOf(agent.stream({ resume: 'r' }))).toEqual(whole);
  await expect(agent.stream(target).next()).rejects.toMatchObject({ code: 'stale-request' });
  expect(pay.calls).toHaveLength(1);
});

test.each(['follow', 'resume'])('%s joins an answer that this process is writing', async (way) => {
  const { open, opened } = gate();
  const agent = agentWith({}, writing(opened));
  const first = agent.stream('Go', { id: 'r' });
  await readUntil(first, isText);
  await first.return();
  const second = agent.stream({ [way]: 'r' });
  expect(brief(await readUntil(second, isText))).toEqual(['start', 'text Hello']);
  open();
  expect(await briefOf(second)).toEqual(['text  there', 'result done']);
});

test('a run is followed over another connection to its database, and taken over if its driver lets go', async () => {
  const file = join(tempFolder(), 'runs.db');
  const [driver, other] = [untilAborted, () => 1].map((execute) => {
    const store = sqliteStore(file);
    onTestFinished(() => store.close());
    return agentWith({ a: spy('read', execute) }, [plan(step('s1', 'a'))], { store });
  });
  const pause = new AbortController();
  const driven = driver.stream('Go', { id: 'r', signal: pause.signal });
  await readUntil(driven, isStep);
  const [follower, heir] = [other.stream({ follow: 'r' }), other.stream({ resume: 'r' })];
  for (const stream of [follower, heir])
    expect(brief(await readUntil(stream, isStep))).toEqual(['start', 'step s1 running']);
  pause.abort();
  expect((await briefOf(driven)).at(-1)).toBe('result paused');
  expect((await briefOf(follower)).at(-1)).toBe('result paused');
  expect((await briefOf(heir)).slice(-3)).toEqual(['step s1 succeeded', 'text ok', 'result done']);
});

test('a signal ends a follower, and leaves the run alone', async () => {
  const { open, opened } = gate();
  const agent = agentWith({ a: spy('read', () => opened) }, [plan(step('s1', 'a'))]);
  const running = agent.run('Go', { id: 'r' });
  const leave = new AbortController();
  const follower = agent.stream({ follow: 'r' }, { signal: leave.signal });
  await readUntil(follower, isStep);
  const rest = briefOf(follower);
  leave.abort();
  expect(await rest).toEqual(['result running']);
  open();
  expect((await running).status).toBe('done');
});

test('the run does not wait for a consumer, who later misses nothing', async () => {
  const steps = Array.from({ length: 100 }, (_, i) => step(`s${i}`, 'a', { i }));
  const agent = agentWith({ a: spy('write') }, [plan(...steps)]);
  const stream = agent.stream('Go', { id: 'r' });
  await stream.next();
  await expect.poll(async () => (await agent.get('r')).status, { timeout: 30_000 }).toBe('done');
  const rest = await briefOf(stream);
  expect(rest.filter((part) => part.endsWith('succeeded'))).toEqual(steps.map(({ id }) => `step ${id} succeeded`));
  expect(rest.at(-1)).toBe('result done');
});

test('a store that fails rejects the iteration, or warns if the consumer has left', async () => {
  const warned = vi.spyOn(console, 'warn').mockImplementation(() => {});
  onTestFinished(() => warned.mockRestore());
  const { open, opened } = gate();
  const memory = memoryStore();
  async function claim(id, options) {
    const lease = await memory.claim(id, options);
    const append = lease.append.bind(lease);
    const isLast = ({ events }) => events.some(({ type }) => type === 'attempt.ended');
    return Object.assign(lease, {
      append: (batch) => (isLast(batch) ? Promise.reject(new Error('full')) : append(batch)),
    });
  }
  const agent = agentWith({ a: spy('read', () => opened) }, () => plan(step('s1', 'a')), {
    store: { ...memory, claim },
  });
  const [stays, leaves] = [agent.stream('Go'), agent.stream('Go', { id: 'left' })];
  for (const stream of [stays, leaves]) await readUntil(stream, isStep);
  await leaves.return();
  open();
  await expect(readUntil(stays)).rejects.toThrow('full');
  await expect.poll(() => warned.mock.calls).toEqual([[expect.stringMatching(/"left".*full/)]]);
});

test.each([
  [['Go', { id: 'taken' }], /taken/],
  [[{ follow: 'none' }], /none/],
  [[{ resume: 'none' }], /none/],
  [[''], /"goal"/],
  [[{ id: 'taken' }], /a goal, \{ resume/],
  [[{ follow: 'taken', respond: {} }], /"respond"/],
  [[{ resume: 'taken' }, { meta: 1 }], /"meta"/],
  [['Go', { stepOutputs: 'yes' }], /"stepOutputs"/],
])('stream(%j) rejects before any part', async (given, message) => {
  const agent = agentWith({}, writing());
  await agent.run('Private', { id: 'taken' });
  await expect(agent.stream(...given).next()).rejects.toThrow(message);
});
