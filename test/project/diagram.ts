// Draws the chart into the docs: `npm run diagram`. Each drawing stands between a pair of markers.
import { readFileSync, writeFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { agentMachine } from '../../machines/agent.js';
import { transitionsOf } from '../../machines/transitions.js';

export const pages = ['README.md', 'docs/statechart.md'];

const transitions = transitionsOf(agentMachine);
const states = Object.values(agentMachine.states);

/** The guards of parallel arrows, or their number if there are too many to read. */
function labelOf(parallel) {
  const conditions = parallel.map(({ event, guard }) => guard ?? (/ done$|^always$/.test(event) ? '' : event));
  if (parallel.length > 2) return `${parallel.length} cases`;
  return parallel.length > 1 ? conditions.map((text) => text || 'else').join('<br>') : conditions[0];
}

function chart() {
  const arrows = new Map();
  for (const transition of transitions.filter(({ source, target }) => target && source !== '*')) {
    const arrow = `${transition.source} --> ${transition.target}`;
    arrows.set(arrow, [...(arrows.get(arrow) ?? []), transition]);
  }
  const lines = [
    'direction LR',
    `[*] --> ${agentMachine.config.initial}`,
    ...[...arrows].map(([arrow, parallel]) => (labelOf(parallel) ? `${arrow}: ${labelOf(parallel)}` : arrow)),
    ...states.filter(({ type }) => type === 'final').map(({ key }) => `${key} --> [*]`),
  ];
  return ['```mermaid', 'stateDiagram-v2', ...lines.map((line) => `  ${line}`), '```'].join('\n');
}

const code = (...names) => names.flatMap((name) => (name ? `\`${name}\`` : [])).join(', ');

function tableOf(state) {
  const rows = transitions
    .filter(({ source }) => source === state)
    .map(
      ({ event, guard, actions, target }) => `| ${event} | ${code(guard)} | ${code(...actions)} | ${code(target)} |`,
    );
  return rows.length ? [['| On | Guard | Actions | Target |', '|---|---|---|---|', ...rows].join('\n')] : [];
}

const tables = () =>
  [
    '### In every state',
    ...tableOf('*'),
    ...states.flatMap(({ key, description }) => [`### ${key}`, description, ...tableOf(key)]),
  ].join('\n\n');

const drawings = { chart, transitions: tables };
const fileOf = (page) => resolve(import.meta.dirname, '../..', page);

export const textOf = (page) => readFileSync(fileOf(page), 'utf8').replaceAll('\r\n', '\n');

export const redrawn = (text) =>
  text.replace(
    /<!-- (chart|transitions) -->.*?<!-- \/\1 -->/gs,
    (_, name) => `<!-- ${name} -->\n\n${drawings[name]()}\n\n<!-- /${name} -->`,
  );

if (process.argv[1] === import.meta.filename)
  for (const page of pages) writeFileSync(fileOf(page), redrawn(textOf(page)));
