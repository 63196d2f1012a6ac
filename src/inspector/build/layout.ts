import elk, { type ElkNode } from 'elkjs/lib/elk.bundled.js';
import { agentMachine } from '../../../machines/agent.js';
import { decisions, reactions } from '../../../machines/decisions.js';
import { type Transition as Defined, transitionsOf } from '../../../machines/transitions.js';
import type { Chart, Line, Transition } from '../ui/chart.js';

/** Left to right. The chart is nearly all cycles, so which way an arrow points is no guide to where a state belongs. */
const columns = [
  ['budgeting'],
  ['planning', 'replanning', 'verifying'],
  ['deciding'],
  ['opening', 'reviewing', 'undoing', 'recovering'],
  ['executing', 'waiting'],
  ['preparing', 'observing', 'closing'],
  ['reconciling', 'done', 'aborted'],
];

/** A state that is not named above goes last. */
const columnOf = (state: string): number => [...columns, [state]].findIndex((column) => column.includes(state));

const options = {
  'elk.algorithm': 'layered',
  'elk.direction': 'RIGHT',
  'elk.layered.layering.strategy': 'INTERACTIVE',
  'elk.edgeRouting': 'ORTHOGONAL',
  'elk.padding': '[top=8,left=8,bottom=8,right=8]',
  'elk.spacing.nodeNode': '14',
  'elk.spacing.edgeNode': '14',
  'elk.spacing.edgeEdge': '14',
  'elk.spacing.portPort': '14',
  'elk.spacing.portsSurrounding': '[top=9,left=0,bottom=9,right=0]',
  'elk.layered.spacing.nodeNodeBetweenLayers': '30',
  'elk.layered.spacing.edgeNodeBetweenLayers': '15',
  'elk.layered.spacing.edgeEdgeBetweenLayers': '8',
  'elk.layered.thoroughness': '40',
  'elk.layered.nodePlacement.strategy': 'NETWORK_SIMPLEX',
  'elk.layered.nodePlacement.networkSimplex.nodeFlexibility.default': 'NODE_SIZE',
};

function drawn({ source, target, event, guard, actions }: Defined): Transition {
  return {
    from: source === '*' ? undefined : source.split('.')[0],
    to: target?.split('.')[0],
    on: event === 'always' ? undefined : event,
    guard,
    actions,
    writes: actions.some((action) => action in decisions || action in reactions),
  };
}

/** The machine's states and transitions, laid out with one line for all the transitions between two states. */
export async function drawChart(): Promise<Chart> {
  const nodes = Object.values(agentMachine.states);
  const transitions = transitionsOf(agentMachine).map(drawn);
  const pairs = new Map<string, Line['ends']>();
  for (const { from, to } of transitions) {
    if (!from || !to || from === to) continue;
    const ends: Line['ends'] = columnOf(from) < columnOf(to) ? [from, to] : [to, from];
    pairs.set(ends.toSorted().join(), ends);
  }
  const graph: ElkNode = await new elk.default().layout({
    id: 'chart',
    layoutOptions: options,
    children: nodes.map(({ key }) => ({
      id: key,
      width: 88,
      height: 32,
      x: columnOf(key) * 200,
      y: 0,
    })),
    edges: Array.from(pairs, ([id, [left, right]]) => ({ id, sources: [left], targets: [right] })),
  });
  return {
    width: graph.width ?? 0,
    height: graph.height ?? 0,
    initial: String(agentMachine.config.initial),
    transitions,
    states: nodes.map(({ key: name, description = '', type }, index) => {
      const { x = 0, y = 0, width = 0, height = 0 } = graph.children?.[index] ?? {};
      return { name, description, isFinal: type === 'final', x, y, width, height };
    }),
    lines: (graph.edges ?? []).map(({ id, sections = [] }) => ({
      ends: pairs.get(id) as Line['ends'],
      points: sections.flatMap(({ startPoint, bendPoints = [], endPoint }) => [startPoint, ...bendPoints, endPoint]),
    })),
  };
}
