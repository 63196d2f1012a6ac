import { createAgent, limits, NoEffectError } from 'planchart';
import { describe, expect, test, vi } from 'vitest';
import * as z from 'zod';
import { failWith, gate, httpError, journalOf, plan, respond, spy, statuses, step } from '../agent/kit.js';
import { answerOf, orders, play, scripted, shop } from './kit.js';

describe('every call of a script is an ordinary step', () => {
  test('it is in the result, with its line, and one model call makes them all', async () => {
    const { run, made } = await play(`const { orders } = await list({})
      for (const { id } of orders.filter(({ cents }) => cents > 100)) await note({ id })
      finish(orders.length)`);
    expect(run).toMatchObject({ status: 'done', answer: 3, usage: { toolCalls: 3, modelCalls: 1 } });
    expect(run.steps.map(({ id, tool, line }) => `${id} ${tool} ${line}`)).toEqual([
      's1 list 1',
      's2 note 2',
      's3 note 2',
    ]);
    expect(made).toEqual([
      ['note', { id: 'O2' }],
      ['note', { id: 'O3' }],
    ]);
  });

  test('its computed arguments are validated, and the tool gets what the schema makes of them', async () => {
    const typed = spy('write', undefined, { input: z.object({ n: z.number(), unit: z.string().default('kg') }) });
    const { asked } = await play('for (const n of [1, "two"]) await typed({ n })', { tools: { typed } });
    expect(typed.calls).toEqual([{ n: 1, unit: 'kg' }]);
    expect(asked[1].replans).toMatchObject([
      { trigger: 'tool-error', message: expect.stringMatching(/Line 1.*bad arguments/) },
    ]);
  });

  test('it is retried, and the script sees only the result', async () => {
    const flaky = spy('read', (_, { attempt }) => (attempt < 3 ? failWith(503)() : attempt));
    expect(await answerOf('finish(await flaky())', { tools: { flaky } })).toBe(3);
  });

  test('it is reconciled, and the script gets what was found', async () => {
    const book = spy('write', failWith(504), { reconcile: () => ({ happened: true, output: 'found' }) });
    expect([await answerOf('finish(await book({}))', { tools: { book } }), book.calls.length]).toEqual(['found', 1]);
  });

  test('it is undone when the run aborts, newest first', async () => {
    const { made } = await play('await note({ n: 1 }); await note({ n: 2 }); throw 1', { undoOnAbort: true });
    expect(made.slice(2)).toEqual([
      ['undo', 'note2'],
      ['undo', 'note1'],
    ]);
  });

  test('data that looks like a reference stays data', async () => {
    const data = { a: { $from: 's1' }, b: { $literal: 1 }, c: { $derive: 'x' }, d: { $template: '{{s1}}' } };
    for (const value of [data, data.a, data.b])
      expect(await answerOf(`await list(); finish(await echo(${JSON.stringify(value)}))`)).toEqual(value);
  });

  test('a call may say what it expects, which files it touches, and that it is riskier', async () => {
    const { run } = await play('await note({}, { expect: "a note", files: ["a.ts"], risk: "high" })');
    expect(run).toMatchObject({
      status: 'waiting',
      steps: [{ expect: 'a note' }],
      requests: [{ calls: [{ risk: 'high' }] }],
    });
    expect((await play('await pay({}, { risk: "low" })')).run.status).toBe('waiting');
    expect(await answerOf('await note({}, { retries: 3 })')).toMatchObject({
      message: expect.stringMatching(/bad options/),
    });
  });

  test("a tool of any name is called as tools['name']", async () => {
    const tools = { 'a.b': spy('read', () => 1), delete: spy('read', () => 2), sleep: spy('read', () => 3) };
    const script = "finish([await tools['a.b']({}), await tools.delete({}), await tools.sleep({})])";
    expect(await answerOf(script, { tools })).toEqual([1, 2, 3]);
  });

  test('under Promise.all, reads overlap and writes keep their order', async () => {
    const log = [];
    const timed = (effect) =>
      spy(effect, async ({ name, ms }) => {
        log.push(`+${name}`);
        await world.clock.sleep(ms);
        log.push(`-${name}`);
        return name;
      });
    const world = scripted(
      `finish(await Promise.all([get({ name: 'a', ms: 20 }), get({ name: 'b', ms: 10 }),
        put({ name: 'c', ms: 20 }), put({ name: 'd', ms: 1 }), get({ name: 'e', ms: 1 })]))`,
      { tools: { get: timed('read'), put: timed('write') } },
    );
    expect((await world.agent.run('goal')).answer).toEqual([...'abcde']);
    expect(log.join(' ')).toBe('+a +b -b -a +c -c +d -d +e -e');
  });
});

describe('failures', () => {
  test('an uncaught one is a trigger, and the planner gets the line and what has been done', async () => {
    const { asked, made } = await play('await note({ n: 1 })\nawait note({ fails: 400 })\nawait note({ n: 3 })');
    expect(asked[1]).toMatchObject({
      reason: 'replan',
      replans: [{ trigger: 'tool-error', stepId: 's2', message: expect.stringMatching(/^Line 2: HTTP 400/) }],
      steps: [{ status: 'succeeded' }, { status: 'failed' }],
    });
    expect(made).toHaveLength(1);
  });

  test('after an uncaught one under Promise.all, no later write starts', async () => {
    const { run, made } = await play(
      'await Promise.all([{ n: 1 }, { fails: 400 }, { n: 3 }].map((args) => note(args)))',
    );
    expect([statuses(run), made.length]).toEqual([{ s1: 'succeeded', s2: 'failed', s3: 'dropped' }, 1]);
  });

  test('a caught one triggers nothing, and stays failed in the result', async () => {
    const script = 'try { await note({ fails: 400 }) } catch (e) { return [e instanceof Error, e.message, e.status] }';
    const { run, asked } = await play([script, plan()]);
    expect(run).toMatchObject({ status: 'done', replans: [], steps: [{ status: 'failed' }] });
    expect(asked[1]).toMatchObject({ reason: 'continue', returned: [true, 'HTTP 400', 400] });
  });

  test('an unknown outcome is settled first, and cannot be caught', async () => {
    const book = spy('write', failWith(504));
    const script = 'try { finish(await book({})) } catch { await note({}) }';
    const { agent, run, made } = await play(script, { tools: { book } });
    expect(run.requests).toMatchObject([{ kind: 'doubt' }]);
    expect([(await respond(agent, run, { type: 'happened', output: 7 })).answer, made]).toEqual([7, []]);
  });

  test("a tool's objection to its output cannot be caught either", async () => {
    const odd = spy('read', undefined, { check: () => 'Odd' });
    const { run, made } = await play('try { await odd() } catch {}\nawait note({})', { tools: { odd } });
    expect([run.replans[0].trigger, made]).toEqual(['unexpected-observation', []]);
  });

  test("a script's own error is a script-error, with the line, the error and the shape of the data", async () => {
    expect(await answerOf('const page = await list({})\n\npage.orders[7].id')).toEqual({
      trigger: 'script-error',
      message: expect.stringMatching(
        /^Line 3: TypeError.*'id'.*list gave \{ orders: \[\{ id: "O1", cents: 100 \}, …3 in all/,
      ),
    });
  });

  test.each([
    ['throw "no"', /It threw no/],
    ['await new Promise(() => {})', /nothing will settle/],
    ['await note({ cents: 1 / 0 })', /"cents" is Infinity/],
    ['try { await note({ cents: NaN }) } catch {}', /"cents" is NaN/],
    ['await note({ due: new Date("soon") })', /"due" is an invalid Date/],
    ['const id = "O1"; await note(id)', /takes one object/],
    ['const name = "nots"; await tools[name]({})', /Did you mean "note"/],
    ['await sleep("5s")', /number of milliseconds/],
    ['await undo("s9")', /cannot undo/],
  ])('%s is a script-error that says why', async (script, message) => {
    expect(await answerOf(script)).toEqual({ trigger: 'script-error', message: expect.stringMatching(message) });
  });

  test('one that nothing awaits stops the script before its next change', async () => {
    const { run, made } = await play('note({ fails: 400 }); await list(); await note({})');
    expect([run.replans[0].trigger, made]).toEqual(['tool-error', []]);
  });

  test('a planner that sends a failed script again and again is stopped', async () => {
    expect((await play(Array(4).fill('null.x'))).run.reason.code).toBe('no-progress');
  });
});

describe('finish and return', () => {
  test.each([
    'try { finish(1) } catch { await note({}) } finally { await note({}) }',
    'while (true) try { finish(1) } catch {}',
    'try { finish(1) } finally { while (true); }',
    'await Promise.resolve().then(() => finish(1)).catch(() => note({})); finish(2)',
    '[1, 2].forEach((n) => finish(n)); await note({})',
  ])('finish stops, and ends the run with no further model call: %s', async (script) => {
    const { run, made } = await play(script);
    expect([run.answer, run.usage.modelCalls, made]).toEqual([1, 1, []]);
  });

  test.each([
    ['a failure was caught', 'await note({ fails: 400 }).catch(() => {})'],
    ['calls were in flight', 'note({})'],
  ])('if %s, the planner is shown the draft and asked instead', async (_, before) => {
    const { run, asked } = await play([`${before}; finish('All done')`, plan()]);
    expect([asked[1].reason, asked[1].draft, run.answer]).toEqual(['continue', 'All done', 'ok']);
    expect(asked[1].steps[0].status).toMatch(/succeeded|failed/);
  });

  test('return asks the planner again, with what was returned and logged', async () => {
    const { asked } = await play('console.log("n", { a: 1 }); return { ids: new Set([1]), by: new Map([["a", 2n]]) }');
    expect(asked[1]).toMatchObject({ reason: 'continue', returned: { ids: [1], by: { a: '2' } }, logs: 'n {"a":1}\n' });
  });

  test('with no planner, what is returned is the answer', async () => {
    const run = await createAgent({ tools: shop().tools }).run('goal', { plan: { script: 'return await list()' } });
    expect([run.answer, run.usage.modelCalls]).toEqual([{ orders }, 0]);
  });

  test('logs are shown under a cap, also when the script is stopped in a later turn', async () => {
    const { asked } = await play('for (let i = 0; i < 1e4; i++) console.log("line", i); await list(); await undo("x")');
    expect(asked[1].logs).toMatch(/^line 0\nline 1\n.*…$/s);
    expect(asked[1].logs).toHaveLength(limits.scriptLogChars + 1);
  });
});

describe('sleep, derive and undo', () => {
  test("a sleep's due time is in the journal, and it is no step of the result and no active time", async () => {
    const { agent, clock } = scripted('await sleep(36e5); await note({}); finish(1)', { budget: { activeMs: 1000 } });
    const start = clock.now();
    const run = await agent.run('goal');
    const [{ at, steps }] = (await journalOf(agent, run.id)).filter(({ type }) => type === 'script.called');
    expect([at + steps[0].args.ms, clock.now()]).toEqual([start + 36e5, start + 36e5]);
    expect([run.answer, statuses(run), run.usage.toolCalls]).toEqual([1, { s1: 'succeeded' }, 1]);
  });

  test('a sleep until a time that has passed is over at once', async () => {
    expect(await answerOf('const t = Date.now(); await sleep(-5); await sleep(0.5); finish(Date.now() - t)')).toBe(1);
  });

  test('a sleep that lost a race does not keep a finished run waiting', async () => {
    const { agent, clock } = scripted('finish(await Promise.race([sleep(9e6), echo({ n: 1 })]))');
    const start = clock.now();
    expect([(await agent.run('goal')).answer, clock.now()]).toEqual([{ n: 1 }, start]);
  });

  test('a finish that overtakes work behind a sleep is only a draft', async () => {
    const { asked, made } = await play(
      '[1, 2].map(async (n) => { await sleep(5); await note({ n }) }); finish("Sent")',
    );
    expect([asked[1].draft, made]).toEqual(['Sent', []]);
  });

  test('derive has the deriver read a value, which is counted', async () => {
    const derive = vi.fn(() => ['A-17']);
    const { run } = await play('finish(await derive("the number", { text: "It is A-17" }))', { derive });
    expect([run.answer, run.usage.modelCalls, run.usage.toolCalls]).toEqual(['A-17', 2, 0]);
    expect(JSON.stringify(derive.mock.calls[0][0])).toMatch(/the number.*It is A-17|It is A-17.*the number/);
  });

  test('undo takes back a finished step of an earlier plan, once, and no step of its own', async () => {
    const { run, made } = await play([
      plan(step('a', 'note'), step('b', 'note', { fails: 400 })),
      'await undo("a"); await undo("a")',
    ]);
    expect([made.slice(1), run.steps[0].status]).toEqual([[['undo', 'note1']], 'undone']);
    expect(run.replans[1]).toMatchObject({ trigger: 'script-error' });
    expect(await answerOf('await note({}); await undo("s1")')).toMatchObject({ trigger: 'script-error' });
  });

  test('undoing a high-risk call needs approval', async () => {
    const { agent, run, made } = await play(['await pay({}); return 1', 'await undo("s1"); finish(2)']);
    const second = await respond(agent, run, { type: 'approve' });
    expect([second.requests[0].calls, made.length]).toMatchObject([[{ stepId: 's1', undo: true }], 1]);
    expect([(await respond(agent, second, { type: 'approve' })).answer, made[1]]).toEqual([2, ['undo', 'pay1']]);
  });

  test('an undo that fails is a trigger', async () => {
    const book = spy('write', undefined, { undo: () => Promise.reject(new NoEffectError('Too late')) });
    const { run, made } = await play(['await book({}); return 1', 'await undo("s1"); await note({})'], {
      tools: { book },
    });
    expect([run.replans[0].message, made]).toEqual(['The undo failed: Too late', []]);
  });
});

describe("the top-level names of a run's earlier scripts", () => {
  test('are there, also after a failure, and may be declared again', async () => {
    const { run, tools } = await play([
      'const { orders } = await list(); let n = 1; const a = 1; function more() { return ++n }\nnull.x; const late = 1',
      'const a = 2; more(); n *= 10; return 0',
      'finish([orders.length, a, more(), typeof late, outputOf("s1").orders[0].id])',
    ]);
    expect([run.answer, tools.list.calls.length]).toEqual([[3, 2, 21, 'undefined', 'O1'], 1]);
  });

  test('never hide a tool', async () => {
    expect(await answerOf(['const list = 5; return list', 'finish((await list()).orders.length)'])).toBe(3);
  });
});

describe('a guessed field', () => {
  const guess = 'const { orders } = await list()\nconst old = orders.filter((o) => o.updatedAt < "2020")\n';

  test.each(['finish(old.length)', 'await note({ n: old.length })'])(
    'stops the script before %s, and the planner is shown the real shape',
    async (end) => {
      const { run, made } = await play(guess + end);
      const message = expect.stringMatching(/"updatedAt" from list.*\{ id: "O1", cents: 100 \}/);
      expect([run.replans, made]).toEqual([[{ trigger: 'unexpected-observation', message }], []]);
    },
  );

  test('does not stop reads, or a return to the planner', async () => {
    const { asked } = await play(`${guess}return await echo({ old })`);
    expect(asked[1]).toMatchObject({ reason: 'continue', returned: { old: [] } });
  });

  test('stops a return that would be the answer', async () => {
    const run = await createAgent({ tools: shop().tools }).run('goal', { plan: { script: `${guess}return old` } });
    expect(run.reason.message).toMatch(/updatedAt/);
  });

  test('is told of once for each key', async () => {
    const { run } = await play([
      `${guess}finish(1)`,
      `${guess}finish(orders[0].other)`,
      `${guess}finish(orders[0].other ?? 3)`,
    ]);
    expect([run.answer, run.replans.map(({ message }) => message.match(/"\w+"/)[0])]).toEqual([
      3,
      ['"updatedAt"', '"other"'],
    ]);
  });

  test('is none if some output has had it, the schema declares it, or the script sets it', async () => {
    const declared = spy('read', () => ({}), { output: z.object({ next: z.string().optional() }) });
    const script = `const [a, b] = [await echo({}), await echo({ tag: 1 })]; a.seen ??= 1
      finish([a.tag, (await declared()).next, a.seen, JSON.stringify(b), a.hasOwnProperty('x')])`;
    expect(await answerOf(script, { tools: { declared } })).toEqual([null, null, 1, '{"tag":1}', false]);
  });
});

test('a script may come from run(), and is checked like any other', async () => {
  const { agent, asked } = scripted('finish(2)');
  expect((await agent.run('goal', { plan: { script: 'finish(1)' } })).answer).toBe(1);
  expect([(await agent.run('goal', { plan: { script: 'finish(x)' } })).answer, asked[0].reason]).toEqual([2, 'repair']);
});

test('two runs at once share nothing', async () => {
  const both = gate();
  const meet = spy('read', () => (meet.calls.length > 1 ? both.open(1) : both.opened));
  const agent = createAgent({ tools: { meet } });
  const script = (n) =>
    `globalThis.n = ${n}; Array.prototype.mine ??= ${n}; await meet(); return [globalThis.n, [].mine]`;
  const runs = await Promise.all([1, 2].map((n) => agent.run('goal', { plan: { script: script(n) } })));
  expect(runs.map(({ answer }) => answer)).toEqual([
    [1, 1],
    [2, 2],
  ]);
});

test('the details of an error reach the script', async () => {
  const bad = spy('read', () => Promise.reject(httpError(404, { code: 'gone' })));
  const { asked } = await play('return await bad().catch(({ code, stepId }) => [code, stepId])', { tools: { bad } });
  expect(asked[1].returned).toEqual(['gone', 's1']);
});
