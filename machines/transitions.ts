import type { AnyStateMachine, AnyStateNode, AnyTransitionDefinition, StateValue } from 'xstate';

/** One arrow of a chart. States are dotted paths, and `source` is `*` for a handler that holds in every state. */
export interface Transition {
  /** Unique in the chart, such as `observing.deciding: always [hasTrigger]`. */
  name: string;
  source: string;
  event: string;
  guard: string | undefined;
  actions: string[];
  target: string | undefined;
  /** Labels the arrow between two top-level states, for all the transitions that it stands for. */
  description: string | undefined;
}

const nameOf = (part: unknown): string => (typeof part === 'string' ? part : (part as { type: string }).type);

export function describeTransition({ source: node, eventType, ...definition }: AnyTransitionDefinition): Transition {
  const source = node.path.join('.') || '*';
  const event = eventType.replace(/^xstate\.(done|error)\.actor\..*/, `${node.invoke[0]?.src} $1`) || 'always';
  const guard = definition.guard === undefined ? undefined : nameOf(definition.guard);
  const name = `${source}: ${event}${guard ? ` [${guard}]` : ''}`;
  return {
    name,
    source,
    event,
    guard,
    actions: definition.actions.map(nameOf),
    target: definition.target?.[0]?.path.join('.'),
    description: definition.description,
  };
}

const within = ({ always = [], transitions, states }: AnyStateNode): Transition[] => [
  ...[...always, ...[...transitions.values()].flat()].map(describeTransition),
  ...Object.values<AnyStateNode>(states).flatMap(within),
];

/** Every transition that a chart defines, in order of precedence. `toDirectedGraph` would leave out the `always` ones. */
export const transitionsOf = ({ root }: AnyStateMachine): Transition[] => within(root);

/** The top-level state of a snapshot's `value`, such as `planning` for `{ planning: 'asking' }`. */
export const stateOf = (value: StateValue): string =>
  typeof value === 'string' ? value : String(Object.keys(value)[0]);
