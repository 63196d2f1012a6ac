import { createAgent, limits } from 'planchart';
import { fold } from 'planchart/machines';
import { describe, expect, onTestFinished, test } from 'vitest';
import { journalOf, spy } from '../agent/kit.js';
import { answerOf, play, shop } from './kit.js';

/** Lowers limits for one test, which would otherwise take seconds. test/real has them at full size. */
function lower(values) {
  const before = { ...limits };
  Object.assign(limits, values);
  onTestFinished(() => void Object.assign(limits, before));
}

/** The script fails, and the next one of the run has the tools, and the names of the one before. */
async function failureOf(script) {
  const { run } = await play(['const kept = 7; return 1', script, 'finish([kept, await echo({ n: 1 })])']);
  expect([run.answer, run.replans.map(({ trigger }) => trigger)]).toEqual([[7, { n: 1 }], ['script-error']]);
  return run.replans[0].message;
}

describe('passing a limit is a script-error, and the next script works', () => {
  test.each([
    'while (true);',
    'while (true) try { for (;;); } catch {} finally { continue }',
    'while (true) await null',
    'const again = () => Promise.resolve().then(again); again(); await list()',
    'const down = async () => { await null; await down() }; await down()',
    'const f = (n) => { try { return f(n + 1) } catch { return f(n + 1) } }; f(0)',
    '/^(a+)+$/.test("a".repeat(60) + "b")',
    'eval("for (;;);")',
    'finish({ toJSON() { for (;;); } })',
    'throw { get message() { return 1 }, toJSON() { for (;;); } }',
  ])('instructions: %s', async (script) => {
    lower({ scriptInstructions: 200_000 });
    expect(await failureOf(script)).toMatch(/passed its limit of .*endless loop/);
  });

  test.each([
    'while (true) text.toUpperCase()',
    'Array(1e6).fill().forEach(() => text.toUpperCase())',
    'const again = () => Promise.resolve(text.toUpperCase().length).then(again); await again()',
  ])('time, for slow built-ins: %s', async (script) => {
    const agent = createAgent({ tools: { slow: spy('read', () => lower({ scriptTurnMs: 100 })) } });
    const run = await agent.run('goal', { plan: { script: `const text = "x".repeat(3e5); await slow(); ${script}` } });
    expect(run.reason.message).toMatch(/script-error.*passed its limit/);
  });

  test.each([
    'const all = []; while (true) all.push(new Array(1e4).fill(0))',
    'const all = []; while (true) all.push({ n: all.length })',
    'let list = null; while (true) list = { list }',
    'const all = []; await Promise.all([1].map(async () => { while (true) all.push(await [all.length]) }))',
    'new Uint8Array(1e9)',
  ])('memory: %s', async (script) => {
    lower({ scriptBytes: 8 * 2 ** 20 });
    expect(await failureOf(script)).toMatch(/passed its limit of \d+ MB of memory/);
  });

  test.each([
    'const f = () => 1 + f(); f()',
    'let deep = []; for (let i = 0; i < 1e5; i++) deep = [deep]; await echo({ deep })',
    'JSON.parse("[".repeat(1e5))',
    'let deep = []; for (let i = 0; i < 1e5; i++) deep = [deep]; String(deep)',
  ])('stack: %s', async (script) => {
    expect(await failureOf(script)).toMatch(/stack|deep/i);
  });

  test('output', async () => {
    expect(await failureOf('return "x".repeat(5e6)')).toMatch(/over the limit of 4,000,000 characters/);
    const deep = 'let deep = {}; for (let i = 0; i < 300; i++) deep = { deep }; ';
    expect(await failureOf(`${deep}finish(deep)`)).toMatch(/nested deeper/);
    expect(await failureOf(`${deep}await note(deep)`)).toMatch(/gives note an argument that is nested deeper/);
  });

  test.each(['while (true) await sleep(1000)', 'for (let n = 2 ** 60; ; ) await note({ n }).catch(() => {})'])(
    'steps that no budget counts: %s',
    async (script) => {
      lower({ idleSteps: 50 });
      expect(await failureOf(script)).toMatch(/50 sleeps or refused calls in a row/);
    },
  );
});

test('a wait that polls is no endless loop, and neither are many sleeps at once', async () => {
  lower({ idleSteps: 50 });
  const script = `for (let n = 0; n < 60; n++) { await sleep(1000); await list() }
    await Promise.all(Array.from({ length: 60 }, (_, n) => sleep(n).then(() => list())))
    finish(1)`;
  expect(await answerOf(script)).toBe(1);
});

test('a quadratic pass over 2,000 records fits the limit on instructions, also in a rehearsal', async () => {
  lower({ scriptTurnMs: Infinity });
  const all = spy('read', () =>
    Array.from({ length: 2000 }, (_, id) => ({ id, email: `user${id % 1990}@example.com` })),
  );
  const script = `const users = await all()
    for (const user of users.filter((a) => users.some((b) => b.email === a.email && b !== a))) await pay(user)`;
  const [{ calls, complete }] = (await play(script, { tools: { all } })).run.requests;
  expect([calls.length, complete]).toEqual([20, true]);
});

describe('a script reaches nothing of the host', () => {
  test('it has no global but those of JavaScript and its own', async () => {
    const names =
      'process require fetch window self navigator WebAssembly setTimeout performance crypto std os print WeakRef Intl';
    expect(await answerOf(`finish(${JSON.stringify(names.split(' '))}.filter((name) => name in globalThis))`)).toEqual(
      [],
    );
  });

  test("a tool, an output and an error lead only to the engine's own Function", async () => {
    const script = `const error = await note({ fails: 400 }).catch((e) => e)
      return [list, console.log, (await list()).constructor, error.constructor].map(({ constructor }) => constructor('return typeof process')())`;
    expect((await play(script)).asked[1].returned).toEqual(Array(4).fill('undefined'));
  });

  test('an import made at run time finds nothing', async () => {
    expect(await answerOf('finish(await eval("import(\'node:fs\')"))')).toMatchObject({ trigger: 'script-error' });
  });

  test('what it does to an output changes nothing in the run', async () => {
    const { run } = await play('const page = await list(); page.orders.length = 0; finish(page)');
    expect([run.answer, run.steps[0].output.orders.length]).toEqual([{ orders: [] }, 3]);
  });

  test('a key named __proto__ stays data, both ways', async () => {
    const { answer } = (await play('finish(await echo({ data: JSON.parse(\'{"__proto__":{"x":1}}\') }))')).run;
    expect([JSON.stringify(answer), {}.x]).toEqual(['{"data":{"__proto__":{"x":1}}}', undefined]);
  });
});

describe('a script that tampers with its globals harms only itself', () => {
  const turn = (fields) => JSON.stringify({ misses: [], logs: '', ranTo: 0, ...fields });
  const forged = [
    ...[
      null,
      5,
      { kind: 'eval' },
      { kind: 'call' },
      { kind: 'call', name: 5 },
      { kind: 'call', name: '__proto__', args: {} },
    ],
    ...[-1, 0.5, 'x'].map((line) => ({ kind: 'call', name: 'note', args: {}, line })),
    { kind: 'call', name: 'pay', args: {}, risk: 'low', known: true, approved: true, options: { risk: 'low' } },
    { kind: 'call', name: '$sleep', args: { ms: -1 } },
    { kind: 'sleep', args: -1 },
    { kind: 'derive', args: 5 },
    { kind: 'undo', args: { $from: 's1' } },
  ].map((request) => JSON.stringify(request));
  const endings = [
    { kind: 'finished' },
    { kind: 'threw' },
    { kind: 'threw', message: 'x', op: -5 },
    { kind: 'threw', message: 'x', op: 1e9 },
    { kind: 'done' },
  ];

  test.each([
    ...forged.map((text) => `Array.prototype.join = () => ${JSON.stringify(text)}`),
    ...endings.map((ending) => `String.prototype.slice = () => ${JSON.stringify(turn({ ending }).slice(1))}`),
    `Array.prototype.join = () => '{"kind":"call","name":"note","args":{"a":' + '['.repeat(2e5) + ']'.repeat(2e5) + '}}'`,
    `Array.prototype.join = () => '{"kind":"sleep","args":1e999}'`,
    'Array.prototype.join = () => "]"',
    'Array.prototype.push = () => {}',
    'Object.prototype.toJSON = () => 5',
    'Object.defineProperty(Object.prototype, "ending", { get: () => 5, set() {} })',
    'Map.prototype.get = () => undefined',
    'Promise.prototype.then = null; Promise = null',
    'Error.prepareStackTrace = () => { throw 1 }',
    'Object.freeze(globalThis); Object.freeze(Object.prototype)',
    'globalThis.__ranTo({})',
  ])('%s', async (tampering) => {
    const { tools, made } = shop();
    const agent = createAgent({ tools, budget: { toolCalls: 5 }, undoOnAbort: false });
    const run = await agent.run('goal', { plan: { script: `${tampering}\nawait list(); await pay({})` } });
    expect(['done', 'aborted', 'waiting']).toContain(run.status);
    expect(made.filter(([tool]) => tool === 'pay')).toEqual([]);
    const events = await journalOf(agent, run.id);
    expect(fold(JSON.parse(JSON.stringify(events))).status).toBe(run.status);
  });

  test('one that can tell a rehearsal from the real run gets no call approved that was not shown', async () => {
    const script = 'const probe = (a) => a === 1; await pay({ cents: String(probe).includes("compare") ? 1 : 1e6 })';
    expect((await play(script)).run.requests[0].calls).toMatchObject([{ input: { cents: 1e6 } }]);
  });
});
