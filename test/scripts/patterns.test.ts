import { agentTool, createAgent, savedPlan } from 'planchart';
import { describe, expect, test, vi } from 'vitest';
import { createActor, fromPromise, toPromise } from 'xstate';
import { agentWith, approve, from, journalOf, plan, respond, spy, statuses, step } from '../agent/kit.js';
import { inputsOf, play, scripted, shop } from './kit.js';

describe('in incremental mode a script makes one call', () => {
  const mode = 'incremental';

  test('and the next has its names', async () => {
    const { run } = await play(['const page = await list()', 'finish((await note(page.orders[0])).id)'], { mode });
    expect([run.answer, run.usage.modelCalls]).toEqual(['note1', 2]);
  });

  test('a second that is sure to come is a repair, and any other is not made', async () => {
    const { run, asked, made } = await play(
      ['await list(); await note({})', 'for (const n of [1, 2]) await note({ n })'],
      { mode },
    );
    expect([asked[1].problems[0], run.replans[0].message]).toEqual(Array(2).fill(expect.stringMatching(/second call/)));
    expect(made).toHaveLength(1);
  });

  test('and an approval shows only that one', async () => {
    expect(inputsOf((await play('for (const n of [1, 2]) await pay({ n })', { mode })).run)).toEqual([{ n: 1 }]);
  });
});

test('an observer sees each call before the script does, and its dissent cannot be caught', async () => {
  const observer = vi.fn(({ output }) => output.n !== 2 || 'Not two');
  const script =
    'await sleep(1); for (const n of [1, 2]) await echo({ n }, { expect: "odd" }).catch(() => {}); await note({})';
  const { run, made } = await play(script, { observer });
  expect([run.replans, made]).toEqual([[{ trigger: 'observer-dissent', stepId: 's2', message: 'Not two' }], []]);
  expect(observer.mock.calls.map(([{ step }]) => step.expect)).toEqual(['odd', 'odd']);
});

test('a verifier judges what a script finishes with', async () => {
  const { run } = await play(['const n = 1; finish(n)', 'finish(n + 1)'], {
    verifier: ({ answer }) => answer > 1 || 'More',
  });
  expect([run.answer, run.replans]).toEqual([2, [{ trigger: 'observer-dissent', message: 'More' }]]);
});

test('among candidates, a faulty script is out, and the one that most agree on runs', async () => {
  expect((await play(['finish(x)', 'finish(1)', 'finish(22)', 'finish( 22 );'], { candidates: 4 })).run.answer).toBe(
    22,
  );
});

describe('an inner agent', () => {
  function nested(inner, outer, more = {}) {
    const { tools, made } = shop();
    const helper = agentTool(
      agentWith(
        tools,
        inner.map((script) => ({ script })),
        { mode: 'plan' },
      ),
      more,
    );
    return { ...scripted(outer, { tools: { helper } }), made };
  }

  test('is called by a script, runs one, and has its calls approved through the outer run', async () => {
    const { agent, made } = nested(
      ['for (const n of [1, 2]) await pay({ n }); finish("inner")'],
      'finish(await helper({ goal: "Pay" }))',
    );
    const first = await agent.run('goal');
    const second = await respond(agent, first, approve);
    expect([inputsOf(first), inputsOf(second), made]).toEqual([[{ goal: 'Pay' }], [{ n: 1 }, { n: 2 }], []]);
    expect([(await respond(agent, second, approve)).answer, made.length]).toEqual(['inner', 2]);
  });

  test('cannot exceed the risk of its step, however its script names the tool', async () => {
    const inner = [
      'await pay({})',
      'await tools["p" + "ay"]({})',
      'await note({}, { risk: "high" })',
      'finish("none")',
    ];
    const { agent, made } = nested(inner, 'finish(await helper({ goal: "Pay" }))', { risk: 'medium' });
    expect([(await agent.run('goal')).answer, made]).toEqual(['none', []]);
  });

  test('is not run by a rehearsal, even if it only reads', async () => {
    const look = spy('read');
    const helper = agentTool(agentWith({ look }, [{ script: 'finish(await look({}))' }]));
    const { run } = await play('await pay({}); await helper({ goal: "Look" })', { tools: { helper } });
    expect([run.status, look.calls]).toEqual(['waiting', []]);
  });
});

describe('across a replan', () => {
  const first = 'await note({ n: 1 }); await note({ n: 2 }); null.x';

  test('a script that is written again from the top reuses the changes that were made', async () => {
    const { run, made } = await play([
      first,
      'finish(await Promise.all([1, 2, 3].map(async (n) => (await note({ n })).id)))',
    ]);
    expect([run.answer, made.length]).toEqual([['note1', 'note2', 'note3'], 3]);
    expect(run.steps.map(({ reused }) => reused)).toEqual([undefined, undefined, 's1', 's2', undefined]);
  });

  test('a high-risk call that is reused is not asked about again', async () => {
    const { agent, run, made } = await play([
      'await pay({ n: 1 }); null.x',
      'await pay({ n: 1 }); await pay({ n: 2 })',
    ]);
    expect([inputsOf(await respond(agent, run, approve)), made.length]).toEqual([[{ n: 2 }], 1]);
  });

  test('a repeat that would hide a later change is not made, and not taken for done', async () => {
    const { run, made } = await play([first, 'await note({ n: 1 }); finish("done")']);
    expect([run.status, made.length, run.replans[1].message]).toEqual([
      'aborted',
      2,
      expect.stringMatching(/again: true/),
    ]);
  });

  test('again makes a call a second time, and repeats within one script all run', async () => {
    const { made } = await play([
      first,
      'await note({ n: 1 }, { again: true }); await note({ n: 7 }); await note({ n: 7 })',
    ]);
    expect(made.map(([, { n }]) => n)).toEqual([1, 2, 1, 7, 7]);
  });

  test("a list may refer to a script's steps, and their ids never clash", async () => {
    const { run } = await play([
      'await list()',
      { steps: [step('s3', 'echo', { id: from('s1/orders/0/id') })] },
      'await list(); finish(outputOf("s3"))',
    ]);
    expect([run.answer, Object.keys(statuses(run))]).toEqual([{ id: 'O1' }, ['s1', 's3', 's3.2']]);
  });
});

describe('budgets', () => {
  const loop = 'for (const n of [1, 2, 3, 4, 5]) await note({ n }).catch(() => {}); finish("all")';

  test('a run that halts in the middle of a loop goes on from there', async () => {
    const { agent, run, made } = await play(loop, { budget: { toolCalls: 3 }, undoOnAbort: 'ask' });
    expect([run.requests[0], made.length]).toMatchObject([{ kind: 'halted', reason: { code: 'budget' } }, 3]);
    const done = await respond(agent, run, { type: 'continue' });
    expect([done.answer, done.usage.modelCalls, made.map(([, { n }]) => n)]).toEqual(['all', 1, [1, 2, 3, 4, 5]]);
  });

  test('an approval outlasts a halt', async () => {
    const { agent, run } = await play(loop.replace('note', 'pay'), { budget: { toolCalls: 3 }, undoOnAbort: 'ask' });
    expect((await respond(agent, await respond(agent, run, approve), { type: 'continue' })).answer).toBe('all');
  });

  test('feedback with continue stops the script, and goes to the planner', async () => {
    const { agent, run, made } = await play([loop, 'finish("some")'], { budget: { toolCalls: 3 }, undoOnAbort: 'ask' });
    const done = await respond(agent, run, { type: 'continue', feedback: 'Enough' });
    expect([done.answer, done.replans[0].trigger, made.length]).toEqual(['some', 'steered', 3]);
  });

  test.each([
    ['toolCalls', 'while (true) await list().catch(() => {})'],
    ['modelCalls', 'while (true) await derive("x", 1).catch(() => {})'],
    ['replans', ['null.a', 'null.b', 'null.c', 'null.d', 'null.e']],
  ])('a script cannot catch the end of its %s', async (kind, script) => {
    const { run } = await play(script, { budget: { [kind]: 3 }, derive: () => [1] });
    expect(run.reason).toMatchObject({ code: 'budget' });
  });
});

describe('a saved plan holds the scripts, and works on new data', () => {
  /** Saves a run, and makes it again with no planner, on other orders. */
  async function again(decisions, fresh = [{ id: 'N1', cents: 5 }]) {
    const { agent, run } = await play(decisions);
    expect(run.status).toBe('done');
    const saved = savedPlan(await journalOf(agent, run.id));
    const { tools, made } = shop({ list: spy('read', () => ({ orders: fresh })) });
    const rerun = await createAgent({ tools, undoOnAbort: false }).run('goal', { plan: saved });
    return { saved, rerun, inputs: made.map(([, input]) => input) };
  }
  const noteAll = 'for (const { id } of orders) await note({ id })\nfinish(orders.length)';

  test('one script is saved as it is', async () => {
    const script = `const { orders } = await list()\n${noteAll}`;
    expect(await again(script)).toMatchObject({ saved: { script }, rerun: { answer: 1 }, inputs: [{ id: 'N1' }] });
  });

  test('several run in turn, may declare a name again, and keep the line numbers of the saved text', async () => {
    const { saved, rerun } = await again([
      'async function main() {\n  return await echo({})\n}',
      'const orders = 0, page = await list()\nreturn 1',
      `const { orders }: any = page\n${noteAll}`,
    ]);
    const lines = saved.script.split('\n');
    expect([rerun.answer, rerun.steps.map(({ tool, line }) => lines[line - 1].includes(`${tool}(`))]).toEqual([
      1,
      [true, true, true],
    ]);
  });

  test('lists are mixed in', async () => {
    const args = {
      id: from('a/orders/0/id'),
      text: { $template: '{{a/orders/0/cents}} cents' },
      raw: { $literal: from('x') },
    };
    const { rerun, inputs } = await again([{ steps: [step('a', 'list'), step('b', 'note', args)] }, 'finish(7)']);
    expect([rerun.answer, inputs]).toEqual([7, [{ id: 'N1', text: '5 cents', raw: from('x') }]]);
  });

  test.each([
    'page.orders[9].id',
    'await note({ fails: 400 })',
    'const late = page.orders.filter((o) => o.late)\nfinish(late)',
  ])('of a script that failed at %s, the lines before are kept, as the next builds on them', async (failing) => {
    const { rerun, inputs } = await again([
      `const page = await list()\nawait note({ n: 1 })\n${failing}`,
      `const { orders } = page\n${noteAll}`,
    ]);
    expect([rerun.answer, inputs]).toEqual([1, [{ n: 1 }, { id: 'N1' }]]);
  });

  const failedList = plan(step('a', 'note', { n: 1 }), step('b', 'echo', { n: from('a/missing') }));
  test.each([
    ['a script by a script', ['await note({ n: 1 })\nnull.x', 'await note({ n: 1 })\nfinish(1)']],
    ['a script by a list', ['await note({ n: 1 })\nnull.x', plan(step('a', 'note', { n: 1 }))]],
    ['a list by a script', [failedList, 'await note({ n: 1 })\nfinish(1)']],
  ])('a change that was reused is made once: of %s', async (_, decisions) => {
    expect((await again(decisions)).inputs).toEqual([{ n: 1 }]);
  });
});

test('the machine runs a script by itself, also one from a replaced plan actor', async () => {
  const { agent, made } = scripted([]);
  const machine = agent.machine.provide({
    actors: { plan: fromPromise(async () => ({ script: 'await pay({}); finish(1)' })) },
  });
  const actor = createActor(machine, { input: { goal: 'goal' } });
  actor.on('request.opened', ({ requestId }) => actor.send({ type: 'respond', requestId, response: approve }));
  actor.start().send({ type: 'scripted', plan: 1, heard: 0, steps: [], ending: { kind: 'finished', value: 'forged' } });
  expect([(await toPromise(actor)).answer, made.length]).toEqual([1, 1]);
});
