import fc from 'fast-check';
import { expect, test } from 'vitest';
import { answerReader } from '../../src/models/answer-reader.js';

function textsOf(pieces) {
  const texts = [];
  pieces.forEach(answerReader((text) => texts.push(text)));
  return texts;
}

const cutAt = (reply, cuts) => [0, ...cuts].map((start, i) => reply.slice(start, cuts[i]));

test.each([
  ['a bare answer', '<answer>Hello there</answer>', 'Hello there'],
  ['space around it', 'Secret.\n<answer>\n  Two\n\nlines \n</answer>\nSecret', 'Two\n\nlines'],
  ['reasoning on its line', 'Secret, so: <answer>It is 4.</answer>', 'It is 4.'],
  ['capitals', '<ANSWER>Yes</Answer>', 'Yes'],
  ['brackets of its own', '<answer>1 < 2, <b>and</b> <answers> 😀 <</answer>', '1 < 2, <b>and</b> <answers> 😀 <'],
  ['a draft in its thinking', '<think>\n<answer>Secret</answer>\n</think>\n<answer>Real</answer>', 'Real'],
  ['a tag that is spoken of', 'Use <answer> or `<answer>`, not `<plan>`. Secret\n<answer>Real</answer>', 'Real'],
  ['an empty pair', 'I reply <answer>...</answer> secret.\n<answer>Real</answer>', 'Real'],
  ['a script that holds the tag', '<plan>\nfinish(`\n<answer>Secret</answer>`)\n</plan>', ''],
  ['a fenced script that holds it', '```js\nfinish("<answer>Secret</answer>")\n```', ''],
  ['a script after it', '<answer>Wait\n<plan>secret()</plan>', 'Wait'],
  ['a question', '<question>Which?</question>', ''],
  ['no end', '<answer>Cut of</ans', 'Cut of'],
])('only the answer is passed on from a reply with %s, however it is split', (_, reply, answer) => {
  expect(textsOf(reply.split('')).join('')).toBe(answer);
  const places = fc.uniqueArray(fc.nat(reply.length)).map((cuts) => cuts.sort((a, b) => a - b));
  fc.assert(
    fc.property(places, (cuts) => {
      const texts = textsOf(cutAt(reply, cuts));
      expect(texts.join('')).toBe(answer);
      expect(texts.filter((text) => text === '' || !text.isWellFormed())).toEqual([]);
    }),
    { seed: 16, numRuns: 50 },
  );
});

test('text is passed on as soon as it is certain', () => {
  expect(textsOf(['<ans', 'wer>One', ' two <', '3 </', 'answer>'])).toEqual(['One', ' two', ' <3']);
});
