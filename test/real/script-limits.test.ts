// The limits of a script at their real sizes. test/scripts has many more cases, under lowered limits.
import { expect, test } from 'vitest';
import { answerOf, play } from '../scripts/kit.js';

test.each([
  ['an endless loop', 'while (true);'],
  ['a loop of slow built-ins', 'const text = "x".repeat(1e7); while (true) text.toUpperCase()'],
  ['a loop of microtasks', 'while (true) await null'],
  ['recursion through promises', 'const down = async () => { await null; await down() }; await down()'],
  ['runaway memory', 'const all = []; while (true) all.push(new Array(1e5).fill(0))'],
  ['runaway text', 'let text = "x"; while (true) text = [text, text].join()'],
  ['deep recursion', 'const f = () => 1 + f(); f()'],
  ['a catastrophic pattern', '/^(a+)+$/.test("a".repeat(60) + "b")'],
  ['a loop of sleeps', 'while (true) await sleep(1000)'],
])('%s ends in a script-error, and both that run and another go on', async (_, script) => {
  const [{ run }, other] = await Promise.all([
    play([script, 'finish(await echo({ n: 1 }))']),
    answerOf('for (let n = 0; n < 20; n++) await note({ n }); finish("other")'),
  ]);
  const message = expect.stringMatching(/limit|stack|too long|endless/);
  expect([run.replans, run.answer, other]).toEqual([[{ trigger: 'script-error', message }], { n: 1 }, 'other']);
});
