import { expect, test } from 'vitest';
import { useProcesses } from '../crash/processes.js';
import { killAtBoundaries, killAtRandom } from '../crash/shop.js';

const processes = useProcesses();

test('after a SIGKILL at any journal boundary of the refunds story, every refund is paid once', async () => {
  const halves = await Promise.all([1, 2].map((first) => killAtBoundaries(processes, { first, stride: 2 })));
  // Each of the 68 calls is committed before it is made.
  expect(halves[0] + halves[1]).toBeGreaterThan(2 * 68);
});

test('the same holds over 200 SIGKILLs at random moments, with Promise.all in the script', async () => {
  const halves = await Promise.all([2026, 2027].map((seed) => killAtRandom(processes, { kills: 100, seed })));
  // Kills did land in the middle of calls.
  expect(
    halves.flat().filter(({ steps }) => steps.filter(({ errors }) => errors.length).length > 1).length,
  ).toBeGreaterThan(20);
});
