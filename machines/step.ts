import { createMachine } from 'xstate';
import { phases, stepChart } from './run/step-chart.js';

const guardNames = Object.values(phases).flatMap(({ choices }) => choices.flatMap(({ guard }) => guard ?? []));

/** A step's life as a machine, to draw or to walk. On its own it allows every move: a run's guards are `agentMachine`'s. */
export const stepMachine = createMachine(stepChart, {
  guards: Object.fromEntries(guardNames.map((name) => [name, () => true])),
});
