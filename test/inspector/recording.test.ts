import { readFileSync } from 'node:fs';
import fc from 'fast-check';
import { agentMachine, fold } from 'planchart/machines';
import { expect, test } from 'vitest';
import { drawChart } from '../../src/inspector/build/layout.js';
import { card, layOut, linksOf } from '../../src/inspector/ui/plan-layout.js';
import { Recording } from '../../src/inspector/ui/recording.js';
import { agentWith, spy, storeWith } from '../agent/kit.js';
import { play, scenes } from './scenes.js';

const chart = await drawChart();

function recordingOf(events) {
  const recording = new Recording(chart);
  recording.add(events);
  return recording;
}

const overlap = (a, b) =>
  a.x <= b.x + b.width && b.x <= a.x + a.width && a.y <= b.y + b.height && b.y <= a.y + a.height;
const overlapping = (boxes) => boxes.flatMap((a, i) => boxes.slice(i + 1).filter((b) => overlap(a, b)));

test('the drawing has every state of the machine, and no two states or lines touch', () => {
  expect(chart.states.map(({ name }) => name)).toEqual(Object.keys(agentMachine.states));
  const segments = chart.lines.map(({ points }) =>
    points.slice(1).map((to, i) => {
      const from = points[i];
      const [x, y] = [Math.min(from.x, to.x), Math.min(from.y, to.y)];
      return { x, y, width: Math.abs(to.x - from.x), height: Math.abs(to.y - from.y) };
    }),
  );
  const crosses = (a, b) => a.some((one) => b.some((other) => overlap(one, other)));
  expect(overlapping(chart.states)).toEqual([]);
  expect(chart.lines.filter((_, i) => segments.slice(i + 1).some((other) => crosses(segments[i], other)))).toEqual([]);
});

test('Storybook has a story for each state', () => {
  const source = readFileSync(new URL('../../stories/chart.stories.tsx', import.meta.url), 'utf8');
  const shown = Array.from(source.matchAll(/inState\('(\w+)'\)/g), ([, name]) => name);
  expect(shown.sort()).toEqual(Object.keys(agentMachine.states).sort());
});

test.each(Object.keys(scenes))('the way read from the journal is the way that the chart went: %s', async (name) => {
  const went = ['opening'];
  const inspect = ({ type, snapshot }) => {
    if (type === '@xstate.microstep' && snapshot.value !== went.at(-1)) went.push(snapshot.value);
  };
  const { entries } = recordingOf((await play(name, { inspect })).events);
  expect(['opening', ...entries.flatMap(({ path }) => path.flatMap(({ to }) => to ?? []))]).toEqual(went);
  expect(entries.filter(({ event, writer }) => writer?.guard !== event.guard || !writer)).toEqual([]);
});

test('any point, visited in any order, is the fold of the events up to it', async () => {
  const { events } = await play('replanned');
  const recording = recordingOf(events);
  const seqs = events.map(({ seq }) => seq);
  for (const seq of [...seqs.toReversed(), ...seqs]) expect(recording.runAt(seq)).toEqual(fold(events.slice(0, seq)));
});

test('the timeline has each attempt, backoff and undo, and a replan has both its plans', async () => {
  const { lanes, revisions, marked } = recordingOf((await play('replanned')).events);
  const told = lanes.all.map(
    ({ name, spans }) => `${name}: ${spans.map(({ kind, ending }) => ending ?? kind).join(' ')}`,
  );
  expect(told).toEqual([
    'planner: bad backoff model model',
    's1: bad backoff good',
    's2: good undo',
    's3: bad',
    's4: good',
    'verifier: model',
  ]);
  expect(marked.map(({ mark }) => mark)).toEqual(['replan', 'undo']);
  expect(revisions).toMatchObject([
    {
      causes: [{ trigger: 'tool-error', stepId: 's3' }],
      before: { steps: { length: 3 } },
      after: { plan: { undo: ['s2'] } },
    },
  ]);
});

test('a crash is marked, and ends the attempt that it cut off', async () => {
  const { events } = await play('approved');
  const store = await storeWith(events.slice(0, events.findIndex(({ type }) => type === 'attempt.started') + 1));
  await agentWith({ send: spy('write') }, [], { store }).resume('approved');
  const { marked, lanes } = recordingOf(await store.read('approved'));
  expect(marked.map(({ mark }) => mark)).toEqual(['wait', 'resume', 'crash', 'wait']);
  expect(lanes.all.find(({ name }) => name === 's1').spans).toMatchObject([{ kind: 'attempt', ending: 'unsure' }]);
});

test('a damaged journal is kept up to the damage', async () => {
  const { events } = await play('approved');
  const recording = new Recording(chart);
  expect(() => recording.add(events.toSpliced(4, 1))).toThrow('damaged at event 5');
  expect(recording.run).toEqual(fold(events.slice(0, 4)));
});

test('the steps of any plan are placed apart', () => {
  const shape = fc.record({
    effect: fc.constantFrom('read', 'read', 'write'),
    needs: fc.array(fc.nat(), { maxLength: 2 }),
  });
  const holds = fc.property(
    fc.array(shape, { minLength: 1, maxLength: 24, size: 'max' }),
    fc.nat(1200),
    (shapes, room) => {
      const steps = shapes.map(({ effect, needs }, i) => ({
        plan: 0,
        spec: { id: `s${i}`, tool: 't', effect, dependsOn: i ? needs.map((n) => `s${n % i}`) : [] },
      }));
      const { corners, links } = layOut(steps.length, linksOf(steps), room);
      expect(corners).toHaveLength(steps.length);
      expect(overlapping(corners.map((corner) => ({ ...corner, ...card })))).toEqual([]);
      expect(links.filter(({ d }) => d.includes('NaN'))).toEqual([]);
      const waiting = steps.flatMap(({ spec }, i) => (spec.dependsOn.length ? [i] : []));
      expect(links.map(({ to }) => to)).toEqual(expect.arrayContaining(waiting));
    },
  );
  fc.assert(holds, { seed: 1, numRuns: 60 });
});
