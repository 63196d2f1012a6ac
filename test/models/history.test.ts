import { expect, test } from 'vitest';
import { growingHistory } from '../../src/models/history.js';

test('a history laid out step by step is the one that a resumed run lays out at once', () => {
  const [steps, replans] = [[], []];
  for (let i = 0; i < 300; i++) {
    const errors = i % 7 ? [] : [{ message: `Page ${i} is gone` }];
    steps.push({
      id: `s${i}`,
      tool: 'read',
      status: errors.length ? 'failed' : 'succeeded',
      attempts: 1,
      errors,
      output: 'x'.repeat(i * 3),
    });
    if (errors.length) replans.push({ trigger: 'tool-error', stepId: `s${i}`, message: errors[0].message });
    if (i % 50 === 20) steps[i - 2] = { ...steps[i - 2], status: 'undone' };
    if (i % 50 === 30) replans.push({ trigger: 'requested', stepId: `s${i - 1}`, message: 'Late news' });
    expect(growingHistory([...steps], [...replans], 8000)).toBe(growingHistory(structuredClone(steps), replans, 8000));
  }
  expect(growingHistory(steps, replans, 8000)).toContain('earlier steps are omitted');
});
