import { expect, test } from 'vitest';
import { useProcesses } from '../crash/processes.js';
import { killAtBoundaries, killAtRandom } from '../crash/trip.js';

const processes = useProcesses();

test('the trip is completed after a SIGKILL at any journal boundary, with nothing booked twice or redone', async () => {
  expect((await killAtBoundaries(processes, { undo: false })).length).toBeGreaterThan(40);
});

test('a trip that is undone leaves no effect unreported after a SIGKILL at any journal boundary', async () => {
  const runs = await killAtBoundaries(processes, { undo: true });
  const cutShort = new Set(runs.flatMap(({ outstanding }) => outstanding.map(({ tool }) => tool)));
  expect([...cutShort]).toEqual(['pay', 'bookHotel', 'bookFlight']);
});

test('the same holds over 200 SIGKILLs at random moments', async () => {
  const runs = await killAtRandom(processes, { kills: 200, seed: 2026 });
  expect(new Set(runs.map(({ status }) => status))).toEqual(new Set(['done', 'aborted']));
});
