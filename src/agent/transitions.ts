import type { AnyStateMachine, AnyStateNode, AnyTransitionDefinition } from 'xstate';

/** One arrow of a chart. `source` is `*` for a handler that holds in every state. */
export interface Transition {
  /** Unique in the chart, such as `observing: always [canRetry]`. */
  name: string;
  source: string;
  event: string;
  guard: string | undefined;
  actions: string[];
  target: string | undefined;
}

const nameOf = (part: unknown): string => (typeof part === 'string' ? part : (part as { type: string }).type);

export function describeTransition({ source: node, eventType, ...definition }: AnyTransitionDefinition): Transition {
  const source = node.parent ? node.key : '*';
  const event = eventType.replace(/^xstate\.(done|error)\.actor\.(.*)/, '$2 $1') || 'always';
  const guard = definition.guard === undefined ? undefined : nameOf(definition.guard);
  return {
    name: `${source}: ${event}${guard ? ` [${guard}]` : ''}`,
    source,
    event,
    guard,
    actions: definition.actions.map(nameOf),
    target: definition.target?.[0]?.key,
  };
}

/** Every transition that a chart defines, in order of precedence. `toDirectedGraph` would leave out the `always` ones. */
export const transitionsOf = ({ root }: AnyStateMachine): Transition[] =>
  [root, ...Object.values<AnyStateNode>(root.states)].flatMap(({ always = [], transitions }) =>
    [...always, ...[...transitions.values()].flat()].map(describeTransition),
  );
