// Draws the charts into the docs: `npm run diagram`. Each drawing stands between a pair of markers.
import { readFileSync, writeFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { agentMachine } from '../../machines/agent.js';
import { phases } from '../../machines/run/step-chart.js';
import { stepMachine } from '../../machines/step.js';
import { transitionsOf } from '../../machines/transitions.js';

export const pages = ['README.md', 'docs/chart.md', 'docs/statechart.md'];

const topOf = (path) => path.split('.')[0];
const words = (name) => name.replace(/[A-Z]/g, (letter) => ` ${letter.toLowerCase()}`);

/** The arrows between a chart's top-level states, each with the transitions that it stands for. */
function arrowsOf(machine) {
  const arrows = new Map();
  for (const transition of transitionsOf(machine).filter(({ source, target }) => target && source !== '*')) {
    const [from, to] = [topOf(transition.source), topOf(transition.target)];
    const { transitions = [] } = arrows.get(`${from} ${to}`) ?? {};
    if (from !== to) arrows.set(`${from} ${to}`, { from, to, transitions: [...transitions, transition] });
  }
  return [...arrows.values()];
}

/** Of several transitions, the last is the usual one: those before it are the exceptions. */
function line({ from, to, transitions }, labelOf) {
  const label = transitions.map(labelOf).findLast(Boolean);
  if (!label) throw new Error(`Give a description to one of the transitions from ${from} to ${to}.`);
  return `${from} --> ${to}: ${label}`;
}

// With less room between the rows, Mermaid 11 draws the labels over each other.
const roomy = ['---', 'config: { state: { rankSpacing: 130, nodeSpacing: 30 } }', '---'];
const mermaid = (settings, ...lines) =>
  ['```mermaid', ...settings, 'stateDiagram-v2', ...lines.map((one) => `  ${one}`), '```'].join('\n');

function runPicture() {
  // Mermaid ranks states by the order in which it meets them, so they are given in the chart's own.
  const order = Object.keys(agentMachine.states);
  const rank = ({ from, to }) => order.indexOf(from) * order.length + order.indexOf(to);
  const arrows = arrowsOf(agentMachine).sort((a, b) => rank(a) - rank(b));
  return mermaid(
    roomy,
    `[*] --> ${agentMachine.config.initial}`,
    ...arrows.map((arrow) => line(arrow, ({ description }) => description)),
  );
}

const touches = ({ from, to }, ...states) => states.includes(from) || states.includes(to);

/** A step's chart is too wide to read as one picture, so unknown outcomes and model calls each get their own. */
function partOf(arrow) {
  if (touches(arrow, 'observing', 'modelFailed', 'modelBackoff', 'blocked')) return 'step-model';
  return arrow.from === 'unknown' || touches(arrow, 'reconciling', 'settling', 'inDoubt') ? 'step-unknown' : 'step';
}

const shades = { decision: 'fill:#fde68a,color:#000', over: 'fill:#d1d5db,color:#000' };

function stepPicture(part) {
  const arrows = arrowsOf(stepMachine).filter((arrow) => partOf(arrow) === part);
  const shown = Object.values(stepMachine.states).filter(({ key }) => arrows.some((arrow) => touches(arrow, key)));
  return mermaid(
    [],
    'direction LR',
    ...(part === 'step' ? [`[*] --> ${stepMachine.config.initial}`] : []),
    ...arrows.map((arrow) => line(arrow, ({ event }) => words(event))),
    ...Object.entries(shades).flatMap(([tag, style]) => {
      const keys = shown.filter(({ tags }) => tags.includes(tag)).map(({ key }) => key);
      return keys.length ? [`classDef ${tag} ${style}`, `class ${keys} ${tag}`] : [];
    }),
  );
}

const code = (...names) => names.flatMap((name) => (name ? `\`${name}\`` : [])).join(', ');
const table = (head, rows) =>
  rows.length ? [[head, head.map(() => '---'), ...rows].map((row) => `| ${row.join(' | ')} |`).join('\n')] : [];
const from = (machine, state) => transitionsOf(machine).filter(({ source }) => source === state);

function runSections(node) {
  const path = node.path.join('.');
  const rows = from(agentMachine, path || '*').map(({ event, guard, actions, target }) => [
    event,
    code(guard),
    code(...actions),
    code(target),
  ]);
  return [
    ...(path ? [`${'#'.repeat(2 + node.path.length)} ${path}`, node.description] : ['### In every state']),
    ...table(['On', 'Guard', 'Actions', 'Target'], rows),
    ...Object.values(node.states).flatMap(runSections),
  ];
}

function stepSection({ key, description }) {
  const rows = from(stepMachine, key).map(({ event, guard, target }) => {
    const choice = phases[key].choices.find(({ move }) => move === event);
    const condition = guard ? code(guard) + (choice.unless ? `, unless ${code(choice.unless)}` : '') : 'otherwise';
    return [code(event), choice ? condition : '', code(target)];
  });
  return [`### Step: ${key}`, description, ...table(['Move', 'Chosen when', 'Target'], rows)];
}

const drawings = {
  chart: runPicture,
  step: stepPicture,
  'step-unknown': stepPicture,
  'step-model': stepPicture,
  transitions: () => runSections(agentMachine.root).join('\n\n'),
  moves: () => Object.values(stepMachine.states).flatMap(stepSection).join('\n\n'),
};
const fileOf = (page) => resolve(import.meta.dirname, '../..', page);

export const textOf = (page) => readFileSync(fileOf(page), 'utf8').replaceAll('\r\n', '\n');

export const redrawn = (text) =>
  text.replace(
    /<!-- (chart|step[-\w]*|transitions|moves) -->.*?<!-- \/\1 -->/gs,
    (_, name) => `<!-- ${name} -->\n\n${drawings[name](name)}\n\n<!-- /${name} -->`,
  );

if (process.argv[1] === import.meta.filename)
  for (const page of pages) writeFileSync(fileOf(page), redrawn(textOf(page)));
