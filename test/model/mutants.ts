// Proof that the proof can fail. A transition that is no longer taken does not count: a mutant must do something wrong.
import { agentMachine } from 'planchart/machines';
import { afterAll, expect, test } from 'vitest';
import { Counterexample, explore } from '../../src/testing/proof/explore.js';
import { scenarios } from '../../src/testing/proof/scenarios.js';

/** The invariant that a chart is first found to break. */
function breachOf(machine) {
  try {
    for (const scenario of scenarios) explore(machine, scenario, 0);
    return undefined;
  } catch (error) {
    if (error instanceof Counterexample) return error.invariant;
    throw error;
  }
}

const mutants = Object.keys(agentMachine.implementations.guards).flatMap((name) => [
  [name, true],
  [name, false],
]);
const breaches = [];

test('the chart as shipped is not caught', () => {
  expect(breachOf((machine) => machine)).toBeUndefined();
});

test.each(mutants)('%s forced %s is caught', (name, value) => {
  const breach = breachOf((machine) => machine.provide({ guards: { [name]: () => value } }));
  expect(breach, 'Either no scenario tells the difference, or the guard is redundant').toBeDefined();
  breaches.push(breach);
});

afterAll(() => {
  const lines = [...new Set(breaches)].map((name) => `${breaches.filter((one) => one === name).length}\t${name}`);
  console.log([`${breaches.length} of ${mutants.length} mutants caught`, ...lines].join('\n'));
});
