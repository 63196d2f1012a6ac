import { expect, test } from 'vitest';
import { research } from '../../stories/research/index.js';
import { opened, put, textIn } from './kit.js';

test('the observer objects to the stale note, and the inner agent follows links to the current price', async () => {
  const story = await opened(research);
  const heard = [];
  const run = await story.run({ onEvent: ({ type }) => type.startsWith('attempt.') && heard.push(type) });

  expect(heard.slice(0, 3)).toEqual(Array(3).fill('attempt.started'));
  expect(run.replans).toMatchObject([
    { trigger: 'observer-dissent', stepId: 'cirrus', message: expect.stringContaining('for 2023') },
  ]);
  const inner = await story.agent.get(`${run.id}/find-cirrus`);
  expect(inner.steps.map(({ input }) => input.text ?? input.path)).toEqual([
    'Cirrus',
    'mail/0412.md',
    'mail/0419.md',
    'attachments/c-7731.md',
  ]);
  expect(run.answer).toBe('Borealis is the cheapest in 2026: Borealis €18, Alto €21, Cirrus €24 a terabyte.');
});

test('the answer comes from the files', async () => {
  const story = await opened(research);
  put(story, 'attachments/c-7731.md', textIn(story, 'attachments/c-7731.md').replace('€24', '€9'));
  expect((await story.run()).answer).toMatch(/^Cirrus is the cheapest in 2026: Cirrus €9/);
});

test('with no current price anywhere, the run gives no answer', async () => {
  const story = await opened(research);
  put(story, 'attachments/c-7731.md', 'Withdrawn.');
  expect((await story.run()).reason.message).toMatch(/Could not find Cirrus's prices for 2026/);
});
