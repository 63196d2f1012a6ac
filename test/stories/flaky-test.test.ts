import { existsSync } from 'node:fs';
import { expect, test } from 'vitest';
import { flakyTest } from '../../stories/flaky-test/index.js';
import { approved, opened, put, textIn } from './kit.js';

const file = 'test/notes.test.js';

test('reading the test reveals the race, and each next step follows from it', async () => {
  const story = await opened(flakyTest);
  const run = await story.run();

  expect(run.steps.map(({ tool, input }) => [tool, input.path])).toEqual([
    ['runTests', undefined],
    ['readFile', file],
    ['readFile', 'src/notes.js'],
    ['editFile', file],
    ['runTests', undefined],
  ]);
  expect(run.steps[0].output.failures).toContainEqual({ seed: 3, file, message: 'the note was not saved' });
  expect(run.answer).toMatch(/sleeps for 20 ms instead of waiting for save\(\).* passes all 4/);
  expect(textIn(story, file)).toContain("await save('buy milk');\nassert");

  await story.close();
  expect(existsSync(story.folder)).toBe(false);
});

test('a test that passes is left alone', async () => {
  const story = await opened(flakyTest);
  put(story, file, '');
  expect(await story.run()).toMatchObject({ answer: expect.stringContaining('nothing was changed'), steps: [{}] });
});

test('a fix that does not help halts the run, which says so, and can be undone', async () => {
  const story = await opened(flakyTest);
  const broken = textIn(story, file).replace('length, 1', 'length, 2');
  put(story, file, broken);

  const { run, asked } = await approved(story);
  expect(asked).toMatchObject([{ kind: 'halted', effects: [{ tool: 'editFile', undoable: true }] }]);
  expect(run.reason).toMatchObject({
    code: 'impossible',
    message: expect.stringContaining('did not help'),
  });
  expect(textIn(story, file)).toBe(broken);
});
