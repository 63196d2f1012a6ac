import { copyFileSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { agentMachine, fold, stepMachine } from 'planchart/machines';
import { sqliteStore } from 'planchart/sqlite';
import { expect, onTestFinished, test } from 'vitest';
import { drawCharts } from '../../src/inspector/build/layout.js';
import { topOf } from '../../src/inspector/ui/chart.js';
import { card, layOut, linksOf } from '../../src/inspector/ui/plan-layout.js';
import { Recording } from '../../src/inspector/ui/recording.js';
import { agentWith, spy, storeWith } from '../agent/kit.js';
import { tempFolder } from '../temp-folder.js';
import { play, scenes } from './scenes.js';

const charts = await drawCharts();

function recordingOf(events) {
  const recording = new Recording(charts);
  recording.add(events);
  return recording;
}

const overlap = (a, b) =>
  a.x <= b.x + b.width && b.x <= a.x + a.width && a.y <= b.y + b.height && b.y <= a.y + a.height;
const overlapping = (boxes) => boxes.flatMap((a, i) => boxes.slice(i + 1).filter((b) => overlap(a, b)));

test.each([
  ['run', agentMachine],
  ['step', stepMachine],
])("the %s's drawing has every state apart, and a line for every transition", (kind, machine) => {
  const { states, lines, transitions } = charts[kind];
  expect(states.map(({ name }) => name)).toEqual(Object.keys(machine.states));
  expect(overlapping(states)).toEqual([]);
  const moves = transitions
    .map(({ from, to }) => [topOf(from), topOf(to)])
    .filter(([from, to]) => from && to && from !== to);
  const pairsOf = (all) => new Set(all.map((ends) => ends.toSorted().join()));
  expect(pairsOf(lines.map(({ ends }) => ends))).toEqual(pairsOf(moves));
});

test("no two lines of the run's drawing touch", () => {
  const chart = charts.run;
  const segments = chart.lines.map(({ points }) =>
    points.slice(1).map((to, i) => {
      const from = points[i];
      const [x, y] = [Math.min(from.x, to.x), Math.min(from.y, to.y)];
      return { x, y, width: Math.abs(to.x - from.x), height: Math.abs(to.y - from.y) };
    }),
  );
  const crosses = (a, b) => a.some((one) => b.some((other) => overlap(one, other)));
  expect(chart.lines.filter((_, i) => segments.slice(i + 1).some((other) => crosses(segments[i], other)))).toEqual([]);
});

test('Storybook has a story for each state', () => {
  const source = readFileSync(new URL('../../stories/chart.stories.tsx', import.meta.url), 'utf8');
  const shown = Array.from(source.matchAll(/inState\('(\w+)'\)/g), ([, name]) => name);
  expect(shown.sort()).toEqual(Object.keys(agentMachine.states).sort());
});

test.each(Object.keys(scenes))('the way read from the journal is the way that the chart went: %s', async (name) => {
  const went = ['planning.opening'];
  const inspect = ({ type, snapshot }) => {
    if (type !== '@xstate.microstep') return;
    const state = typeof snapshot.value === 'string' ? snapshot.value : Object.entries(snapshot.value).flat().join('.');
    if (state !== went.at(-1)) went.push(state);
  };
  const { entries } = recordingOf((await play(name, { inspect })).events);
  expect([went[0], ...entries.flatMap(({ path }) => path.flatMap(({ to }) => to ?? []))]).toEqual(went);
  expect(entries.filter(({ event, writer, choice }) => (choice ?? writer)?.guard !== event.guard || !writer)).toEqual(
    [],
  );
});

test.each([
  ['replanned', 's1', 'ready calling faulted retrying ready calling returned succeeded'],
  ['replanned', 's2', 'ready preparing ready calling returned succeeded undone'],
  ['rehearsed', 's2', 'ready preparing ready unapproved ready calling returned succeeded'],
  ['doubted', 's1', 'ready calling faulted unknown inDoubt'],
])('in the run %s, the path of %s is: %s', async (name, id, expected) => {
  const { stepPaths, run } = recordingOf((await play(name)).events);
  expect(
    stepPaths
      .of(id, run)
      .taken.map(({ to }) => to)
      .join(' '),
  ).toBe(expected);
});

test('a journal of format 1 is in a state of the present chart at every event, and ends where it should', async () => {
  const file = join(tempFolder(), 'runs.db');
  copyFileSync(new URL('../fixtures/format-1.db', import.meta.url), file);
  const store = sqliteStore(file);
  onTestFinished(() => store.close());
  const summaries = await store.list();
  expect(summaries.length).toBeGreaterThan(2);
  for (const { id, status } of summaries) {
    const { entries } = recordingOf(await store.read(id));
    expect(Object.keys(agentMachine.states)).toEqual(expect.arrayContaining(entries.map(({ state }) => topOf(state))));
    if (status !== 'paused') expect(entries.at(-1).state).toBe(status);
  }
});

test('between two states with no event between them, the usual transition is shown', async () => {
  const { entries } = recordingOf((await play('replanned')).events);
  const exits = entries.flatMap(({ path }) => path).filter(({ from, to }) => from === 'undoing' && to);
  expect(exits.map(({ guard }) => guard)).toEqual(['undoIsOver']);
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

test("a script's sleep and undo are on the timeline, and no span is left open", async () => {
  const { lanes, run } = recordingOf((await play('scripted')).events);
  const kindsOf = (name) => lanes.all.find(({ tool }) => tool === name).spans.map(({ kind }) => kind);
  expect([run.status, kindsOf('$sleep'), kindsOf('pay')]).toEqual(['done', ['backoff'], ['attempt', 'undo']]);
  expect(lanes.all.flatMap(({ spans }) => spans).filter(({ end }) => !(end < run.seq))).toEqual([]);
});

test("the timeline's clock counts backoffs, which the budget's does not", async () => {
  const { events } = await play('replanned');
  const { entries, run } = recordingOf(events);
  expect(entries.at(-1).elapsedMs).toBe(events.at(-1).at - events[0].at);
  expect(entries.at(-1).elapsedMs).toBeGreaterThan(run.usage.activeMs);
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
  const recording = new Recording(charts);
  expect(() => recording.add(events.toSpliced(4, 1))).toThrow('damaged at event 5');
  expect(recording.run).toEqual(fold(events.slice(0, 4)));
});

test('a write is linked after all the steps before it, and all after it are linked to it', () => {
  const effects = ['read', 'read', 'write', 'write', 'read', 'read'];
  const links = linksOf(effects.map((effect, i) => ({ plan: 0, spec: { id: `s${i}`, tool: 't', effect } })));
  expect(links.map(({ from, to }) => `${from}>${to}`)).toEqual(['0>2', '1>2', '2>3', '3>4', '3>5']);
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
