import { join } from 'node:path';
import { expect, test } from 'vitest';
import { useProcesses } from '../crash/processes.js';

const processes = useProcesses(join(import.meta.dirname, 'slices-child.ts'));

test('a slow write, an eight-minute poll and a webhook finish in 10-second slices, each in a new process', async () => {
  const file = processes.newPath();
  const slices = [await processes.run({ file, offsetMs: 0, isNew: true })];
  let offsetMs = 0;
  while (slices.at(-1).run.status !== 'done' && slices.length < 20) {
    const { status, resumeAt = 0, requests } = slices.at(-1).run;
    const respond = status === 'waiting' && [requests[0].id, { type: 'result', output: { url: 'video.mp4' } }];
    offsetMs = respond ? offsetMs + 600_000 : Math.max(offsetMs, resumeAt - Date.now());
    slices.push(await processes.run({ file, offsetMs, respond }));
  }

  const runs = slices.map(({ run }) => run);
  expect(runs.at(-1)).toMatchObject({ status: 'done', answer: 'Published video.mp4', replans: [], outstanding: [] });
  expect(runs.flatMap(({ requests }) => requests.map(({ kind }) => kind))).toEqual(['result']);
  expect(runs.at(-1).steps.filter(({ attempts }) => attempts !== 1)).toEqual([]);
  expect(slices[0]).toMatchObject({ calls: ['planner', 'upload'], run: { status: 'paused' } });
  const calls = slices.flatMap((slice) => slice.calls);
  expect(calls.filter((name) => name !== 'isReady')).toEqual(['planner', 'upload', 'render', 'publish']);
  // No process sat through a sleep.
  expect(Math.max(...slices.map((slice) => slice.calls.filter((name) => name === 'isReady').length))).toBe(1);
  expect(offsetMs).toBeGreaterThan(600_000 + 300_000);
});
