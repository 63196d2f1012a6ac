import fc from 'fast-check';
import { fold } from 'planchart/machines';
import stringWidth from 'string-width';
import { expect, test } from 'vitest';
import { frameOf } from '../../src/cli/frame.js';
import { agentWith, journalOf, plan, spy, step } from '../agent/kit.js';

/** A run of these steps, at the moment when the one at `busy` is in flight. */
async function midRun(descriptions, busy) {
  const steps = descriptions.map((description, at) => step(`s${at}`, 'work', {}, { description }));
  const agent = agentWith({ work: spy('write') }, [plan(...steps)], { budget: { toolCalls: Infinity } });
  const events = await journalOf(agent, (await agent.run('Go')).id);
  const { seq } = events.find(({ type, stepId }) => type === 'attempt.started' && stepId === `s${busy}`);
  return fold(events.slice(0, seq));
}

test('a frame fits any screen, whatever its text', async () => {
  const unit = fc.constantFrom('a', '東', '👩‍👩‍👧', 'e\u0301', '\x1b[2J', '\n', '\t', '\u202e');
  const texts = fc.array(fc.string({ unit, size: 'medium' }), { minLength: 1, maxLength: 30, size: 'max' });
  const screen = fc.record({ columns: fc.integer({ min: 2, max: 120 }), rows: fc.integer({ min: 2, max: 30 }) });
  const property = fc.asyncProperty(texts, screen, async (descriptions, size) => {
    const run = await midRun(descriptions, 0);
    const lines = frameOf(run, { ...size, hasColors: false }, run.at);
    expect(lines.length).toBeLessThan(size.rows);
    for (const line of lines) {
      expect(stringWidth(line)).toBeLessThan(size.columns);
      expect(line).not.toMatch(/[\p{Cc}\p{Bidi_Control}]/u);
    }
  });
  await fc.assert(property, { seed: 7, numRuns: 40 });
});

test('a plan taller than the screen shows the step at work, its neighbours and the totals', async () => {
  const run = await midRun(Array(300).fill('Work'), 200);
  expect(frameOf(run, { columns: 80, rows: 6, hasColors: false }, run.at)).toEqual([
    '✓ s199 work  Work',
    expect.stringMatching(/^[^✓·] s200 work {2}Work$/),
    '· s201 work  Work',
    '… and 297 more',
    expect.stringMatching(/executing · 200\/300 steps · .* · 201 tool calls · 1 model call$/),
  ]);
});
