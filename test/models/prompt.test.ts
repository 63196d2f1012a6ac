import fc from 'fast-check';
import { expect, test } from 'vitest';
import { modelPlanner } from '../../src/models/planner.js';
import { readDecision } from '../../src/models/reply.js';
import { askContext, finished, fixedModel, planRequest, spec } from './asking.js';
import { strictFaults } from './chat-server.js';

async function sent(more, options = {}) {
  const model = fixedModel();
  await modelPlanner(model, options)(planRequest(more), askContext());
  return model.requests[0];
}

const failed = (id, message) =>
  finished(id, undefined, { status: 'failed', attempts: 3, errors: Array(3).fill({ message, status: 500 }) });
const modes = ['plan', 'incremental'];

test.each(modes)(
  'in %s mode the prompt names every field of the schema, and its example is a sound reply',
  async (mode) => {
    const { system, schema } = await sent({ mode });
    for (const [, name] of JSON.stringify(schema).matchAll(/"(\w+)":\{"type"/g)) {
      if (name !== 'items') expect(system).toContain(`"${name}":`);
    }
    const example = system.match(/^Example.*\n(.*)/m)[1];
    expect(readDecision(example, planRequest()).steps).toHaveLength(mode === 'plan' ? 2 : 1);
  },
);

test('the prefix holds tools and instructions, and does not depend on the run', async () => {
  const tools = [
    spec(
      'book',
      { $schema: 'x', type: 'object' },
      { effect: 'write', risk: 'high', undoable: true, output: { type: 'string' } },
    ),
  ];
  const first = await sent({ tools, instructions: 'Be thrifty' });
  const later = await sent({
    tools: structuredClone(tools),
    instructions: 'Be thrifty',
    goal: 'Other',
    reason: 'continue',
    steps: [finished('s1', 1)],
  });
  expect(later.system).toBe(first.system);
  expect(first.system).toContain(
    'book (write, high risk, undoable): Does book\n input {"type":"object"}\n output {"type":"string"}',
  );
  expect(first.system).toContain('Be thrifty');
  expect((await sent({ tools, instructions: 'Be quick' })).system).toContain('Be quick');
});

test('derive is offered only when a model can fill it', async () => {
  const tools = [spec('search')];
  expect((await sent({ tools, canDerive: true })).system).toContain('- derive:');
  expect((await sent({ tools, canDerive: false })).system).not.toContain('derive');
});

test.each([0, 1, 100, 500])(
  'with %i tools the schema is strict and small, and the prompt has them all',
  async (count) => {
    const tools = Array.from({ length: count }, (_, i) => spec(`tool_${i}`));
    const { system, schema } = await sent({ tools });
    expect(strictFaults(schema)).toEqual([]);
    expect(JSON.stringify(schema).length).toBeLessThan(2500);
    expect(system.match(/^tool_\d+ /gm) ?? []).toHaveLength(count);
  },
);

test('a replan shows finished work, the errors, the trigger and what was left, and asks for an analysis', async () => {
  const { prompt } = await sent({
    reason: 'replan',
    steps: [finished('s1', { offer: 'F1' }), failed('s2', 'Hotel is down')],
    plan: {
      steps: [
        { id: 's1', tool: 'search' },
        { id: 's3', tool: 'pay', args: { offer: { $from: 's1/offer' } } },
      ],
    },
    replans: [{ trigger: 'retries-exhausted', stepId: 's2', message: 'Gave up' }],
    answers: [{ question: 'When?', text: 'In May' }],
  });
  expect(prompt).toBe(`Goal: Find a flight

Feedback and answers:
- You asked: When? The user said: In May

Steps so far:
s1 search succeeded <data>input: {"q":"s1"}
output: {"offer":"F1"}</data>
s2 search failed after 3 attempts (retries-exhausted) <data>input: {"q":"s2"}
errors: [{"message":"Hotel is down","status":500}]
trigger: "Gave up"</data>

Stopped at s2 (retries-exhausted). <data>cause: "Gave up"
unfinished steps: [{"id":"s3","tool":"pay","args":[{"name":"offer","kind":"from","value":"s1/offer"}]}]</data>
Say why in "analysis", then plan only what is left to do, avoiding that cause.
`);
});

test('a repair and a candidate only add to the prompt that they follow', async () => {
  const base = { reason: 'continue', steps: [finished('s1', 1)] };
  const { prompt } = await sent(base);
  const repair = await sent({
    ...base,
    reason: 'repair',
    repairing: 'continue',
    problems: ['No tool "x".'],
    refused: 'my text',
  });
  expect(repair.prompt.startsWith(prompt)).toBe(true);
  expect(repair.prompt.slice(prompt.length)).toMatch(/"my text".*\n- No tool "x"\./);
  const candidates = await Promise.all([0, 1, 2].map((index) => sent({ ...base, candidate: { index, of: 3 } })));
  expect(candidates.every((each) => each.prompt.startsWith(prompt))).toBe(true);
  expect(new Set(candidates.map((each) => each.prompt)).size).toBe(3);
});

test('incremental mode never shows a step beyond the next, even one that the model wrote', async () => {
  const refused = {
    steps: [
      { id: 's1', tool: 'search' },
      { id: 's2', tool: 'later' },
    ],
  };
  for (const reply of [refused, JSON.stringify(refused)]) {
    const { system, prompt } = await sent({
      mode: 'incremental',
      reason: 'repair',
      problems: ['One step only.'],
      refused: reply,
    });
    expect(system).toContain('exactly one step');
    expect(prompt).toContain('One step only.');
    expect(prompt).not.toContain('later');
  }
});

test('500 incremental steps of 20 KB stay under the cap, mostly append, and keep the newest output and old errors', async () => {
  const model = fixedModel();
  const planner = modelPlanner(model);
  const request = planRequest({ mode: 'incremental', reason: 'continue' });
  const steps = [failed('s0', 'The first error')];
  let [last, appended, added] = ['', 0, 0];
  for (let i = 1; i <= 500; i++) {
    const output = `${i} ${'line of text '.repeat(1540)}`;
    steps.push(finished(`s${i}`, output));
    await planner({ ...request, steps: [...steps] }, askContext());
    const { prompt } = model.requests.pop();
    expect(prompt.length).toBeLessThan(120_000);
    expect(prompt.includes(output) && prompt.includes('The first error')).toBe(true);
    let kept = prompt.startsWith(last) ? last.length : 0;
    appended += kept > 0 ? 1 : 0;
    while (kept < last.length && prompt[kept] === last[kept]) kept++;
    added += prompt.length - kept;
    last = prompt;
  }
  expect(appended).toBeGreaterThan(300);
  expect(added).toBeLessThan(500 * 22_000);
  expect((await sent({ ...request, steps: structuredClone(steps) })).prompt).toBe(last);
});

test('an unchanged step is written once, however many prompts show it', async () => {
  let reads = 0;
  const step = Object.defineProperty(finished('s1', 0), 'output', { get: () => ++reads });
  for (let i = 0; i < 5; i++) await sent({ mode: 'incremental', steps: [step] });
  expect(reads).toBe(1);
});

test('in plan mode small outputs stay whole beside huge ones', async () => {
  const steps = Array.from({ length: 40 }, (_, i) =>
    finished(`s${i}`, { n: i, text: i % 2 ? 'small' : 'big '.repeat(100_000) }),
  );
  const { prompt } = await sent({ reason: 'continue', steps });
  expect(prompt.match(/\{"n":\d+,"text":"small"\}/g)).toHaveLength(20);
  expect(prompt.match(/\{"n":\d+,"text":"big /g)).toHaveLength(20);
});

test.each(modes)('in %s mode 10,000 steps fit the cap, and the omitted ones are counted', async (mode) => {
  const steps = Array.from({ length: 10_000 }, (_, i) =>
    i === 7 ? failed('s7', 'An early error') : finished(`s${i}`, i),
  );
  const { prompt } = await sent({ mode, reason: 'continue', steps });
  expect(prompt.length).toBeLessThan(120_000);
  expect(prompt).toContain('An early error');
  expect(Number(prompt.match(/(\d+) earlier steps/)[1]) + prompt.match(/^s\d+ search succeeded/gm).length).toBe(10_000);
});

test('the cap holds whatever is huge', async () => {
  const text = fc.constantFrom('a', 'word '.repeat(60), '</data>"\n'.repeat(300), 'x '.repeat(2_500_000));
  const some = (item) =>
    fc
      .tuple(item, fc.constantFrom(0, 1, 3, 40))
      .map(([one, count]) => Array.from({ length: count }, () => ({ ...one })));
  const id = fc.constantFrom('s1', 'i'.repeat(200));
  const step = fc.record({
    id,
    tool: id,
    description: text,
    expect: text,
    input: fc.record({ text }),
    output: text,
    attempts: fc.nat(3),
    errors: some(fc.record({ message: text })),
    status: fc.constantFrom('succeeded', 'failed'),
  });
  const plan = fc.record({ steps: some(fc.record({ id: fc.constant('p'), tool: id, args: fc.record({ text }) })) });
  const request = fc.record({
    mode: fc.constantFrom(...modes),
    reason: fc.constantFrom('continue', 'replan', 'repair'),
    repairing: fc.constantFrom('continue', 'replan'),
    steps: some(step),
    plan,
    refused: fc.oneof(plan, text),
    problems: fc.array(text),
    replans: some(
      fc.record({
        trigger: fc.constant('unexpected-observation'),
        stepId: fc.option(id, { nil: undefined }),
        message: text,
      }),
    ),
    answers: some(fc.record({ question: text, text })),
    candidate: fc.constant({ index: 10, of: 12 }),
  });
  const property = fc.asyncProperty(request, fc.constantFrom(2000, 9000, 120_000), async (more, maxHistoryChars) => {
    const { prompt } = await sent({ ...more, goal: '' }, { maxHistoryChars });
    expect(prompt.length - 'Goal: \n'.length).toBeLessThanOrEqual(maxHistoryChars);
  });
  await fc.assert(property, {
    seed: 5,
    numRuns: 60,
    endOnFailure: true,
    reporter: ({ errorInstance }) => expect(errorInstance).toBeNull(),
  });
});
