import { expect, test } from 'vitest';
import { agentMachine } from '../../machines/agent.js';
import { stepMachine } from '../../machines/step.js';
import { transitionsOf } from '../../machines/transitions.js';
import { pages, redrawn, textOf } from './diagram.js';

const arrowsIn = (text) => [...text.matchAll(/^ {2}(\w+) --> (\w+): /gm)].map(([, from, to]) => `${from} ${to}`);

test.each(pages)('%s shows the charts as they are', (page) => {
  expect(textOf(page), 'Run `npm run diagram`').toBe(redrawn(textOf(page)));
});

test('a drawing that is out of date is replaced, and the text around it is kept', () => {
  const text = redrawn('Before\n<!-- chart -->\nold --> older\n<!-- /chart -->\nAfter');
  expect(text).toMatch(/^Before\n.*observing --> retrying: .*\nAfter$/s);
  expect(text).not.toContain('older');
});

test("the README's arrows join the nine states, and lead from a failed step through a retry to a replan", () => {
  const arrows = arrowsIn(textOf('README.md'));
  const path = ['executing', 'observing', 'retrying', 'executing', 'observing', 'replanning', 'executing'];
  expect(new Set(arrows.join(' ').split(' ')).size).toBe(9);
  expect(arrows).toEqual(expect.arrayContaining(path.slice(1).map((to, index) => `${path[index]} ${to}`)));
});

test("the pictures of a step leave out none of its chart's arrows", () => {
  const arrows = transitionsOf(stepMachine).flatMap(({ source, target }) => (target ? `${source} ${target}` : []));
  expect(arrowsIn(textOf('docs/chart.md'))).toEqual(expect.arrayContaining(arrows));
});

test('the reference has a row for every transition of both charts', () => {
  const rows = textOf('docs/statechart.md').match(/^\| (?!On |Move |---)/gm);
  expect(rows).toHaveLength(transitionsOf(agentMachine).length + transitionsOf(stepMachine).length);
});
