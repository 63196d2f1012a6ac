import { describe, expect, test } from 'vitest';
import * as z from 'zod';
import { approve, failWith, gate, journalOf, plan, respond, spy, statuses, untilAborted } from '../agent/kit.js';
import { inputsOf, orders, play, scripted } from './kit.js';

const payAll = 'for (const order of (await list()).orders) await pay(order)\nfinish("paid")';
const paid = (made) => made.filter(([tool]) => tool === 'pay').map(([, input]) => input);

describe('a rehearsal', () => {
  test('lists all the changes in order, makes the reads, and pretends the rest', async () => {
    const script = `await note({ n: 0 })
      for (const order of (await list()).orders) {
        await pay(order)
        await note(await echo({ id: order.id }))
      }`;
    const { run, made, tools } = await play(script);
    const calls = orders.flatMap((order) => [
      { tool: 'pay', input: order, risk: 'high', line: 3 },
      { tool: 'note', input: { id: order.id }, risk: 'medium', line: 4 },
    ]);
    expect(run.requests).toMatchObject([{ kind: 'approval', calls, complete: true, plan: { script } }]);
    expect([made, tools.echo.calls.length, run.usage.toolCalls]).toEqual([[['note', { n: 0 }]], 3, 2]);
  });

  test('gives counts by tool and totals of amounts, and says if the budget is too small', async () => {
    expect((await play(payAll)).run.requests[0].message).toMatch(/^Approve 3 calls\? 3 × pay \(in all: cents 600\)/);
    expect((await play(payAll, { budget: { toolCalls: 4 } })).run.requests[0].message).not.toMatch(/too small/);
    expect((await play(payAll, { budget: { toolCalls: 3 } })).run.requests[0].message).toMatch(/budget is too small/);
  });

  test('names the arguments that depend on a pretended result, and shows the known ones', async () => {
    const { run } = await play(`const r = await pay({ n: 1 })
      await pay({ n: 2, ref: r.id, text: 'See ' + r.id, fee: r.cents * 2, items: [{ of: r.id, n: 3 }] })`);
    expect(run.requests[0].calls[1]).toMatchObject({ pending: ['ref', 'text', 'fee', 'items/0/of'] });
    expect(inputsOf(run)[1]).toEqual({ n: 2, items: [{ of: null, n: 3 }] });
  });

  test.each([
    'if (r.ok) await pay({ n: 2 })',
    'if (!r.ok) finish("no")\nawait pay({ n: 2 })',
    'if (r.id !==\n"pay1") { throw new Error("no") } else await pay({ n: 2 })',
    'for (const n of [2]) { if (r.ok === false) continue; await pay({ n }) }',
    'const is = () => { return(r.ok)==true }\nis() ? await pay({ n: 2 }) : 0',
  ])('takes the branch that acts: %s', async (rest) => {
    const { agent, run, made } = await play(`const r = await pay({ n: 1 })\n${rest}\nfinish(1)`);
    expect([inputsOf(run), run.requests[0].complete]).toEqual([[{ n: 1 }, { n: 2 }], true]);
    expect([(await respond(agent, run, approve)).answer, made.length]).toEqual([1, 2]);
  });

  test('keeps the lines of a script', async () => {
    const { run } = await play('await pay({ n: 1 })\nif (1 ===\n1)\nawait pay({ n: 2 })');
    expect(run.requests[0].calls.map(({ line }) => line)).toEqual([1, 4]);
  });

  test.each([
    ['a sleep', 'await sleep(1); await pay({ n: 2 })'],
    ['an error', 'null.x'],
    ['a limit', 'const all = []; while (true) all.push("x".repeat(1e7) + all.length, new Uint8Array(1e7))'],
    ['a loop over a pretended result', 'for (const item of r.items) await pay(item)'],
    ['a loop that a pretended result ends', 'while (!r.ok) await pay({ n: 2 })'],
    ['a wait for a change', 'while (!(await echo({})).done);'],
    ['a read that gives no answer', 'await down(); await pay({ n: 2 })'],
    ['a call with no known argument', 'await pay(r)'],
  ])('stops early at %s, and says that it is not complete', async (_, rest) => {
    const options = { tools: { down: spy('read', failWith(503)) }, budget: { toolCalls: Infinity } };
    const { run, tools } = await play(`const r = await pay({ n: 1 })\n${rest}`, options);
    expect([inputsOf(run), run.requests[0].complete, run.replans]).toEqual([[{ n: 1 }], false, []]);
    expect(tools.echo.calls.length).toBeLessThan(20);
  });

  test('stops at a repeated write, as it would see the same rows for ever', async () => {
    const rows = ['a', 'b', 'c'];
    const tools = {
      search: spy('read', () => rows.slice(0, 2)),
      drop: spy('write', () => rows.shift(), { risk: 'high' }),
    };
    const script =
      'while (true) { const ids = await search(); if (!ids.length) break; for (const id of ids) await drop({ id }) }\nfinish(1)';
    const { agent, run } = await play(script, { tools });
    const second = await respond(agent, run, approve);
    expect([inputsOf(run), inputsOf(second)]).toEqual([[{ id: 'a' }, { id: 'b' }], [{ id: 'c' }]]);
    expect([(await respond(agent, second, approve)).answer, rows]).toEqual([1, []]);
  });

  test('goes on through a read that is the same for each item', async () => {
    const { run } = await play('for (let n = 0; n < 30; n++) { await list(); await pay({ n }) }');
    expect([inputsOf(run).length, run.requests[0].complete]).toEqual([30, true]);
  });

  test('makes no high-risk read, and no read with a pretended argument', async () => {
    const secret = spy('read', undefined, { risk: 'high' });
    const { run, tools } = await play('const r = await pay({}); await echo({ id: r.id }); await secret({})', {
      tools: { secret },
    });
    expect([run.requests[0].calls.map(({ tool }) => tool), secret.calls, tools.echo.calls]).toEqual([
      ['pay', 'secret'],
      [],
      [],
    ]);
  });

  test('leaves nothing behind in the real run', async () => {
    const { agent, run } = await play('let n = 0; await pay({}); n++; console.log("once"); return n');
    await respond(agent, run, approve);
    expect(agent.asked[1]).toMatchObject({ returned: 1, logs: 'once\n' });
  });

  test('lists calls that were asked for together, also those that nothing awaits', async () => {
    for (const script of [
      'await Promise.all([1, 2, 3].map((n) => pay({ n })))',
      '[1, 2, 3].map((n) => pay({ n })); finish(1)',
    ]) {
      const { agent, run, made } = await play(script);
      await respond(agent, run, approve);
      expect([inputsOf(run), paid(made)]).toEqual(Array(2).fill([{ n: 1 }, { n: 2 }, { n: 3 }]));
    }
  });

  test.each(['cancel', 'pause'])('a %s in the middle of one signals its read, and nothing is paid', async (how) => {
    const [began, controller] = [gate(), new AbortController()];
    let signal: AbortSignal;
    const slow = spy('read', (input, context) => {
      signal ??= context.signal;
      return slow.calls.length > 1 ? 1 : (began.open() ?? untilAborted(input, context));
    });
    const { agent, made, clock } = scripted('await pay({ n: 1 }); await slow(); await pay({ n: 2 })', {
      tools: { slow },
    });
    const running = clock.hold(agent.run('goal', { id: 'r', signal: controller.signal }));
    await began.opened;
    await (how === 'cancel' ? agent.cancel('r') : controller.abort());
    expect([(await running).status, signal.aborted, made]).toEqual([how === 'cancel' ? 'aborted' : 'paused', true, []]);
    if (how === 'pause') expect(inputsOf(await agent.resume('r'))).toEqual([{ n: 1 }, { n: 2 }]);
  });
});

describe('an approval', () => {
  test('covers all the calls that were shown, and there is one rehearsal', async () => {
    const { agent, run, made, tools } = await play(payAll.replace('finish', 'await echo({}); finish'));
    expect([(await respond(agent, run, approve)).answer, paid(made), tools.echo.calls.length]).toEqual([
      'paid',
      orders,
      2,
    ]);
  });

  test('covers each call once', async () => {
    const count = spy('read', () => count.calls.length);
    const { agent, run, made } = await play('await pay({}); for (let n = await count(); n > 1; n--) await pay({})', {
      tools: { count },
    });
    const second = await respond(agent, run, approve);
    expect([inputsOf(run), inputsOf(second), made.length]).toEqual([[{}], [{}], 1]);
  });

  test('does not cover a call that turns out otherwise: that one asks again, and the rest do not', async () => {
    const price = spy('read', () => (price.calls.length > 1 ? 99 : 5));
    const script = 'await pay({ n: 1 }); await pay({ cents: await price() }); await pay({ n: 3 }); finish(1)';
    const { agent, run, made } = await play(script, { tools: { price } });
    const second = await respond(agent, run, approve);
    expect([inputsOf(run)[1], inputsOf(second), made.length]).toEqual([{ cents: 5 }, [{ cents: 99 }], 1]);
    expect([(await respond(agent, second, approve)).answer, made.length]).toEqual([1, 3]);
  });

  test('that is delivered twice repeats nothing', async () => {
    const { agent, run, made } = await play(payAll);
    await respond(agent, run, approve);
    await expect(respond(agent, run, approve)).rejects.toMatchObject({ code: 'stale-request' });
    expect(made).toHaveLength(3);
  });

  test('ends with its script', async () => {
    const first = 'const r = await pay({ n: 1 }); if (!r.ok) await pay({ n: 2 })';
    const { agent, run } = await play([first, 'await pay({ n: 2 })']);
    expect([inputsOf(run)[1], inputsOf(await respond(agent, run, approve))]).toEqual([{ n: 2 }, [{ n: 2 }]]);
  });

  test('with skip covers all but those, which throw in the script', async () => {
    const script = 'return await Promise.all([1, 2, 3].map((n) => pay({ n }).then(() => "ok", (e) => e.message)))';
    const { agent, run, made, asked } = await play([script, plan()]);
    const done = await respond(agent, run, { ...approve, skip: [1] });
    expect([paid(made), statuses(done).s2]).toEqual([[{ n: 1 }, { n: 3 }], 'failed']);
    expect(asked[1].returned).toEqual(['ok', expect.stringMatching(/person left out/), 'ok']);
  });

  test('a skipped call that is not caught is a trigger, and one that is tried again asks again', async () => {
    const { agent, run, made } = await play([payAll, 'await pay({ id: "O2", cents: 200 })']);
    const second = await respond(agent, run, { ...approve, skip: [1] });
    expect([second.replans[0].trigger, inputsOf(second), made.length]).toEqual(['plan-rejected', [orders[1]], 1]);
  });

  const chained = 'const r = await pay({ n: 1 }); await pay({ n: 2, ref: r.id }); finish(1)';

  test('leaves calls with pending arguments for a second one, which shows them whole', async () => {
    const { agent, run, made } = await play(chained);
    const second = await respond(agent, run, approve);
    expect([inputsOf(second), made.length]).toEqual([[{ n: 2, ref: 'pay1' }], 1]);
    expect((await respond(agent, second, approve)).answer).toBe(1);
  });

  test('with includePending also covers them', async () => {
    const { agent, run, made } = await play(chained);
    expect([(await respond(agent, run, { ...approve, includePending: true })).answer, paid(made)[1]]).toEqual([
      1,
      { n: 2, ref: 'pay1' },
    ]);
  });

  test('with includePending does not cover one whose known arguments differ', async () => {
    const { agent, run } = await play(chained.replace('n: 2', 'n: typeof r.id === "string" ? 666 : 2'));
    const second = await respond(agent, run, { ...approve, includePending: true });
    expect([inputsOf(run)[1], inputsOf(second)]).toEqual([{ n: 2 }, [{ n: 666, ref: 'pay1' }]]);
  });

  test('a skip among pending calls that look alike falls on the right one', async () => {
    const script =
      'for (const n of [1, 2, 3]) { const r = await pay({ n }); await pay({ ref: r.id }).catch(() => {}) }';
    const { agent, run, made } = await play(script);
    let next = await respond(agent, run, { ...approve, skip: [3] });
    while (next.requests.length) next = await respond(agent, next, approve);
    expect(paid(made)).toEqual([{ n: 1 }, { ref: 'pay1' }, { n: 2 }, { n: 3 }, { ref: 'pay4' }]);
  });

  test.each([
    ['a loop', 'for (const n of [1, 2, 3]) await job(n)', [0, 3]],
    ['Promise.all', 'await Promise.all([1, 2, 3].map(job))', [0, 4]],
  ])(
    'in %s, a skipped pending call does not pass for one like it that the script never came to',
    async (_, jobs, skip) => {
      const mail = spy('write');
      const script = `const job = (n) => pay({ n }).then((r) => mail({ ref: r.id })).catch(() => {})\n${jobs}`;
      const { agent, run } = await play(script, { tools: { mail } });
      const next = await respond(agent, run, { ...approve, skip, includePending: true });
      expect(mail.calls).toEqual([]);
      expect(next.requests[0].calls[0]).toMatchObject({ tool: 'mail', input: { ref: 'pay1' } });
    },
  );

  test("the name of a pending argument reaches nothing of the host's", async () => {
    const script = `const r = await pay({ n: 1 })
      await pay(typeof r.id === 'string' ? {} : { ['__proto__']: { toLocaleString: r.id }, constructor: { keys: r.id } })`;
    const { agent, run } = await play(script);
    expect(run.requests[0].calls[1].pending).toContain('__proto__/toLocaleString');
    await respond(agent, run, { ...approve, includePending: true });
    expect([typeof {}.toLocaleString, typeof Object.keys]).toEqual(['function', 'function']);
  });

  test('what was shown is what runs, even if a default is random', async () => {
    const send = spy('write', undefined, {
      risk: 'high',
      input: z.object({ n: z.number(), key: z.number().default(Math.random) }),
    });
    const { agent, run } = await play('for (const n of [1, 2]) await send({ n })', { tools: { send } });
    await respond(agent, run, approve);
    expect([send.calls.length, send.calls]).toEqual([2, inputsOf(run)]);
  });

  test('a rejection makes no call, and its feedback goes to the planner', async () => {
    const { agent, run, made } = await play([payAll, 'finish(0)']);
    const done = await respond(agent, run, { type: 'reject', feedback: 'Too much' });
    expect([done.answer, done.replans[0], made]).toMatchObject([
      0,
      { trigger: 'plan-rejected', message: 'Too much' },
      [],
    ]);
  });

  test('an edit replaces the script, reuses what was done, and shows its own calls', async () => {
    const script = (n) => `await note({}); await pay({ n: ${n} }); finish(${n})`;
    const { agent, run, made } = await play(script(1));
    await expect(respond(agent, run, { type: 'edit', plan: { script: 'pya()' } })).rejects.toThrow(/"pya"/);
    const edited = await respond(agent, run, { type: 'edit', plan: { script: script(2) } });
    expect(inputsOf(edited)).toEqual([{ n: 2 }]);
    expect([(await respond(agent, edited, approve)).answer, made]).toEqual([
      2,
      [
        ['note', {}],
        ['pay', { n: 2 }],
      ],
    ]);
  });

  test('a reported failure that is caught and made again asks first, though it is no high-risk call', async () => {
    const script = 'for (const n of [1, 2]) await note({ fails: 400 }).catch(() => {})';
    const { run, tools } = await play(script);
    expect([run.requests[0].calls, tools.note.calls.length]).toMatchObject([[{ tool: 'note', repeats: 's1' }], 1]);
    expect((await play(script, { approval: 'never' })).tools.note.calls).toHaveLength(1);
    expect(
      (await play(script.replace('})', '}, { again: true })'), { approval: 'never' })).tools.note.calls,
    ).toHaveLength(2);
  });
});

test("approval: 'always' shows the script before anything runs, and its high-risk calls when it comes to them", async () => {
  const { agent, run, tools } = await play(payAll, { approval: 'always' });
  expect([run.requests[0], tools.list.calls]).toMatchObject([
    { plan: { script: payAll }, calls: [], complete: false },
    [],
  ]);
  expect(inputsOf(await respond(agent, run, approve))).toEqual(orders);
});

test("approval: 'never' rehearses nothing", async () => {
  const { agent, run, made } = await play(payAll, { approval: 'never' });
  expect([made.length, (await journalOf(agent, run.id)).some(({ type }) => type === 'step.held')]).toEqual([3, false]);
});

test('a dry run with rehearse returns the calls and changes nothing; without it, it makes no read', async () => {
  const { agent, made, tools } = scripted(Array(2).fill(`await note({}); ${payAll}`));
  expect([await agent.dryRun('goal'), tools.list.calls]).toMatchObject([{ calls: [], complete: false }, []]);
  const { calls, complete } = await agent.dryRun('goal', { rehearse: true });
  expect([calls.map(({ input }) => input), complete, made, await agent.list()]).toEqual([
    [{}, ...orders],
    true,
    [],
    [],
  ]);
});

test("a tool's preview is shown for each whole call", async () => {
  const edit = spy('write', () => ({ id: 1 }), {
    risk: 'high',
    preview: ({ n }) => (n < 3 ? `Sets ${n}` : JSON.parse('')),
  });
  const { run } = await play(
    'for (const n of [1, 2]) await edit({ n }); await edit({ n: (await edit({ n: 3 })).id })',
    { tools: { edit } },
  );
  const previews = ['Sets 1', 'Sets 2', expect.stringMatching(/preview failed/), undefined];
  expect(run.requests[0].calls.map(({ preview }) => preview)).toEqual(previews);
});

test.each([
  ['plain', z.object({ cents: z.number() })],
  ['asynchronous', z.object({ cents: z.number() }).refine(async () => true)],
])('risk may be a function of the input, with a schema that is %s', async (_, input) => {
  const risk = ({ cents }) => (cents > 100 ? 'high' : 'low');
  const tools = { send: spy('write', undefined, { input, risk }), peek: spy('read', undefined, { input, risk }) };
  const script = 'for (const cents of [50, 500, 60]) await send({ cents }); await peek({ cents: 900 }); finish(1)';
  const { agent, run } = await play(script, { tools });
  expect(run.requests[0].calls.map(({ risk }) => risk)).toEqual(['high', 'low', 'high']);
  expect([tools.send.calls.length, tools.peek.calls]).toEqual([1, []]);
  expect((await respond(agent, run, approve)).answer).toBe(1);
});
