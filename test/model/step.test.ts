// The step's chart on its own. With no run around it every guard holds, so these are true whatever the guards say.
import { stepMachine } from 'planchart/machines';
import { expect, test } from 'vitest';
import { getNextTransitions } from 'xstate';
import { getAdjacencyMap } from 'xstate/graph';
import { phases } from '../../machines/run/step-chart.js';
import { stepMoves } from '../../src/testing/proof/coverage.js';

const events = (state) => getNextTransitions(state).map(({ eventType }) => ({ type: eventType }));
const arrows = Object.values(getAdjacencyMap(stepMachine, { events, filterEvents: () => true })).flatMap(
  ({ state, transitions }) =>
    Object.values(transitions).map(({ event, state: to }) => ({ from: state.value, move: event.type, to: to.value })),
);

/** The phases that a step can come to from `start`, without any of these moves. */
function reachable(start, without = []) {
  const found = new Set([start]);
  for (const phase of found) {
    for (const { from, move, to } of arrows) if (from === phase && !without.includes(move)) found.add(to);
  }
  return [...found];
}

const names = Object.keys(phases);
const over = names.filter((name) => phases[name].over);

test('XState walks every move of the table that the fold goes by', () => {
  expect(arrows.map(({ from, move }) => `step ${from}: ${move}`).sort()).toEqual(stepMoves.toSorted());
  for (const { from, move, to } of arrows) expect(phases[from].on[move].target ?? from).toBe(to);
  expect(reachable('pending').sort()).toEqual(names.toSorted());
});

test('a step can end from every phase, and one that is over stays so', () => {
  expect(names.filter((name) => !reachable(name).some((phase) => over.includes(phase)))).toEqual([]);
  expect([...new Set(over.flatMap((name) => reachable(name)))].sort()).toEqual(over.toSorted());
});

test('a call starts only from ready, after every move that could refuse it', () => {
  expect(arrows.filter(({ to }) => to === 'calling').map(({ from, move }) => `${from} ${move}`)).toEqual([
    'ready continueInnerRun',
    'ready startAttempt',
  ]);
  expect(phases.ready.choices.slice(-2).map(({ move }) => move)).toEqual(['startAttempt', 'refuseCall']);
});

test('a call whose outcome is unknown is not made again until it has been cleared', () => {
  expect(reachable('unknown', ['clearStep', 'return'])).not.toContain('ready');
  expect(reachable('unknown', ['return'])).toContain('calling');
});

test('a call succeeds only with an output, and is undone only after that', () => {
  const withoutOutput = reachable('pending', ['return', 'rejudge', 'reuseOutput', 'sleep', 'undoEarlierStep']);
  expect(withoutOutput.filter((phase) => over.includes(phase)).sort()).toEqual(['abandoned', 'dropped', 'failed']);
});

test('every decision has a move for when no guard holds', () => {
  const decisions = names.filter((name) => stepMachine.states[name].tags.includes('decision'));
  expect(decisions.length).toBeGreaterThan(0);
  for (const name of decisions) expect(phases[name].choices.at(-1)).toMatchObject({ guard: undefined });
});
