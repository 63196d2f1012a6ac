import { createAgent, defineTool, modelPlanner } from 'planchart';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { describeTools } from '../../src/models/tool-search.js';
import { modelSaying, spec } from './asking.js';
import { answerReply, planReply } from './chat-server.js';

const filler = (i) => ({
  description: `Handles ledger number ${i}. ${'It is an old part of the system. '.repeat(10)}`,
  input: z.object({ row: z.number() }),
});
const special = {
  refundOrder: {
    description: 'Gives money back. Takes a day.',
    input: z.object({ cents: z.int().describe('How much') }),
  },
  'weather.today': { description: 'Tells the forecast. For one city.', input: z.object({ city: z.string() }) },
};

async function runWith(count, goal, replies, options = {}) {
  const fillers = Object.fromEntries(Array.from({ length: count }, (_, i) => [`ledger_${i}`, filler(i)]));
  const tools = Object.fromEntries(
    Object.entries({ ...fillers, ...special }).map(([name, tool]) => [
      name,
      defineTool({ ...tool, effect: 'read', execute: (input) => input }),
    ]),
  );
  const model = modelSaying(...replies, answerReply('Done'));
  const traces = [];
  const onEvent = (event) => traces.push(...(event.traces ?? []));
  const run = await createAgent({ planner: modelPlanner(model, options), tools, onEvent }).run(goal);
  return { run, traces, requests: model.requests };
}

test('a catalogue that fits is described in full, with no word of looking tools up', async () => {
  const { requests, traces } = await runWith(50, 'Go', []);
  expect(requests[0].system.match(/Handles ledger number \d+\. It is/g)).toHaveLength(50);
  expect(requests[0].system).not.toContain('describeTools');
  expect(traces[0]).not.toHaveProperty('omitted');
});

test.each([
  [150, 'refundOrder({cents}) // Gives money back\n'],
  [500, 'refundOrder({cents})\n'],
  [1200, ' refundOrder '],
  [5000, ' more'],
])(
  '%i tools are listed under the cap, the same for every goal, and the best match is described',
  async (count, listed) => {
    const refund = await runWith(count, 'Please refund these orders', []);
    const [{ system, prompt }] = refund.requests;
    const [other] = (await runWith(count, 'What is the forecast?', [])).requests;
    expect(system).toContain(listed);
    expect(other.system).toBe(system);
    expect(system.length + prompt.length).toBeLessThan(46_500);
    expect(prompt).toContain('// Gives money back. Takes a day.\nrefundOrder({cents:integer /* How much */})');
    expect(other.prompt).toContain('tools["weather.today"]({city:string})');
    expect(refund.traces[0].omitted).toEqual({ tools: count + 1 });
  },
);

test('a script looks a tool up, and a call of one that was not described is checked like any other', async () => {
  const replies = [
    planReply('await refundOrder({ cents: "five" })'),
    planReply('return await describeTools("money")'),
    planReply('finish(await refundOrder({ cents: 5 }))'),
  ];
  const { run, requests } = await runWith(20, 'Make it right', replies, { maxToolChars: 2000 });
  expect(requests[0].system + requests[0].prompt).not.toContain('How much');
  expect(requests[1].messages.at(-1).content).toMatch(/refused.*cents/s);
  expect(requests[2].messages.at(-1).content).toContain('refundOrder({cents:integer /* How much */})');
  expect(run).toMatchObject({ answer: { cents: 5 }, usage: { toolCalls: 1 } });
});

test('a look-up gives the tools that it names, or a few matches, and describes twins once', () => {
  const notes = Array.from({ length: 30 }, (_, i) => spec(`note_${i}`));
  const twins = ['home_mail', 'work_mail'].map((name) => spec(name, {}, { description: '发送电子邮件' }));
  const tools = [...notes, ...twins];
  expect(describeTools(tools, 'note_7, note_12')).toEqual([7, 12].map((i) => `// Does note_${i}\nnote_${i}(object)`));
  expect(describeTools(tools, 'notes')).toHaveLength(8);
  expect(describeTools(tools, 'zebra')).toEqual([]);
  expect(describeTools(tools, '请发送')).toEqual([
    '// 发送电子邮件\nhome_mail(any)',
    'work_mail: described as home_mail is',
  ]);
});

test('maxToolChars is checked', () => {
  expect(() => modelPlanner(modelSaying(), { maxToolChars: 10 })).toThrow(
    /"maxToolChars" must be a whole number of 1000/,
  );
});
