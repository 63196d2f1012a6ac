import fc from 'fast-check';
import { expect, test } from 'vitest';
import { readDecision } from '../../src/models/reply.js';
import { thrownBy } from './asking.js';

const script = 'const a = await get({ n: 1 })\nfinish(`Small: ` + (a.n < 2))';
const fence = (code, language = 'js') => `\`\`\`${language}\n${code}\n\`\`\``;

test.each([
  ['alone', `<plan>\n${script}\n</plan>`],
  ['on the line of the reasoning', `I will look first. <plan>${script}</plan>`],
  ['before a remark', `<plan>${script}</plan>\nThen I will \`<answer>\`.`],
  ['in capitals', `<PLAN>${script}</PLAN>`],
  ['with a fence inside the tag', `<plan>\n${fence(script)}\n</plan>`],
  ['with a fence around the tag', fence(`<plan>\n${script}\n</plan>`, 'xml')],
  ['with a plain fence around the tag', fence(`<plan>\n${script}\n</plan>`, '')],
  ['as a lone fence', fence(script)],
  ['as a lone fence with no language', fence(script, '')],
  ['as a lone fence after reasoning', `Here is the plan:\n\n${fence(script, 'typescript')}`],
  ['after a fenced draft', `Perhaps:\n${fence('await wipe({})')}\nNo.\n<plan>${script}</plan>`],
  ['after reasoning that names tags', `It's not an <answer> yet, so it's a <plan> for now.\n<plan>${script}</plan>`],
  [
    'after reasoning that quotes tags',
    `Use \`<answer>\` and \`</answer>\`, or <plan>...</plan> now.\n<plan>${script}</plan>`,
  ],
  [
    'after thinking that holds decisions',
    `<think>\n<answer>No</answer>\n<plan>x()</plan></think><plan>${script}</plan>`,
  ],
  ['after thinking that the template opened', `Maybe <answer>No</answer>\n</think>\n<plan>${script}</plan>`],
])('a plan is read %s', async (_, reply) => {
  expect(await readDecision(reply)).toEqual({ script });
});

test.each([
  ['<answer>\n It is 5 < 6. \n</answer>', { steps: [], answer: 'It is 5 < 6.' }],
  ['No <plan> is needed. <answer>Hi</answer>', { steps: [], answer: 'Hi' }],
  ['<answer>Write <plan>code</plan>.</answer>', { steps: [], answer: 'Write <plan>code</plan>.' }],
  ['<answer>End with `</answer>`.</answer>', { steps: [], answer: 'End with `</answer>`.' }],
  ['<answer>Run `ls`</answer>', { steps: [], answer: 'Run `ls`' }],
  [`<answer>Try:\n${fence('wipe()')}\n</answer>`, { steps: [], answer: `Try:\n${fence('wipe()')}` }],
  ['<answer>It said\n</think>\nand stopped.</answer>', { steps: [], answer: 'It said\n</think>\nand stopped.' }],
  ['<answer>{"$from":"s1"}</answer>', { steps: [], answer: '{"$from":"s1"}' }],
  ['<question>When?</question>', { question: 'When?' }],
  ['<impossible>No tool pays.</impossible>', { impossible: 'No tool pays.' }],
  ['<plan>return `a`</plan>', { script: 'return `a`' }],
  ['<plan>return 1 // done</plan>', { script: 'return 1 // done' }],
  ['<plan>return "unclosed</plan>', { script: 'return "unclosed' }],
])('%j is read', async (reply, decision) => {
  expect(await readDecision(reply)).toEqual(decision);
});

test.each([
  ['prose', 'I have sent the mail.', 'no decision'],
  ['bare code', script, 'no decision'],
  ['nothing', '', 'no decision'],
  ['JSON', '{"outcome":"answer","message":"Hi"}', '<answer>'],
  ['fenced JSON', fence('{"steps":[]}', ''), 'no decision'],
  ['a shell command', fence('rm -r a', 'sh'), 'no decision'],
  ['an example amid prose', `You could run\n${fence('await wipe({})')}\nbut I would not.`, 'no decision'],
  ['two fences', `${fence('a()')}\nor\n${fence('b()')}`, 'no decision'],
  ['a cut-off fence', `\`\`\`js\n${script}`, 'no decision'],
  ['a decision that is only thought of', '<think><plan>a()</plan></think>', 'no decision'],
  ['thinking that never ends', '<think><plan>a()</plan>', 'no decision'],
  ['a cut-off plan', `<plan>${script}`, 'cut off'],
  ['a cut-off plan with a whole fence', `<plan>\n${fence(script)}`, 'cut off'],
  ['a plan cut off after a comment with the tag', '<plan>await a() // </plan>\nawait b(', 'cut off'],
  ['a cut-off answer', '<answer>It is', 'cut off'],
  ['a wrong closing tag', '<answer>Hi</plan>', 'cut off'],
  ['a plan and an answer', '<plan>await a()</plan>\n<answer>Done</answer>', 'more than one'],
  ['a plan amid prose and an answer', 'Sure. <plan>await a()</plan> So:\n<answer>Done</answer>', 'more than one'],
  ['two plans', '<plan>a()</plan><plan>b()</plan>', 'more than one'],
  ['a plan and a cut-off one', '<plan>a()</plan> Or rather <plan>b(', 'more than one'],
  ['an unclosed plan and an answer', '<plan>await a()\n<answer>Done</answer>', 'more than one'],
  ['an empty plan', '<plan> </plan>', 'nothing inside'],
  ['an empty answer', '<answer></answer>', 'nothing inside'],
])('%s is never acted on', async (_, reply, problem) => {
  expect(await thrownBy(readDecision(reply))).toMatchObject({
    name: 'UnreadableReply',
    problems: [expect.stringContaining(problem)],
    text: reply,
  });
});

const piece = fc.constantFrom(
  '</plan>',
  '<plan>',
  '<answer>',
  '</answer>',
  '\n',
  '```',
  "'",
  '"',
  '//',
  'a ',
  '</think>',
);
const literal = fc.tuple(fc.array(piece), fc.boolean()).map(([pieces, isTemplate]) => {
  const text = pieces.join('');
  return isTemplate ? `\`${text.replaceAll('`', '\\`')}\`` : JSON.stringify(text);
});
const scripts = fc
  .array(literal, { minLength: 1 })
  .map((all) => all.map((text) => `await put({ text: ${text} })`).join('\n'));

test('no text in a script’s strings cuts it', async () => {
  const wrap = fc.constantFrom(
    (code) => `<plan>${code}</plan>`,
    (code) => `<think>Hm</think>I will write.\n<plan>\n${fence(code)}\n</plan>`,
  );
  const property = fc.asyncProperty(scripts, wrap, async (code, wrapped) => {
    expect(await readDecision(wrapped(code))).toEqual({ script: code });
  });
  await fc.assert(property, { seed: 15, numRuns: 300 });
});

test('a plan that is cut off anywhere is refused, or is not valid JavaScript', async () => {
  const property = fc.asyncProperty(scripts, fc.nat(), async (code, at) => {
    const reply = `<plan>${code}</plan>`;
    const decision = await readDecision(reply.slice(0, at % reply.length)).catch(() => undefined);
    if (decision) expect(() => new Function(`async () => {${decision.script ?? ''}\n}`)).toThrow(SyntaxError);
  });
  await fc.assert(property, { seed: 15, numRuns: 500 });
});
