// The charts as the page knows them: plain data, made from the machines when the page is built.
export interface Point {
  x: number;
  y: number;
}

/** States are dotted paths. */
export interface Transition {
  /** Absent for a transition of the root, which can be taken in any state. */
  from?: string | undefined;
  /** The innermost state that it enters; absent if the chart stays where it is. */
  to?: string | undefined;
  /** The event that it waits for; absent if it is tried at once. */
  on?: string | undefined;
  guard?: string | undefined;
  /** A guard that overrules `guard` when it holds. */
  unless?: string | undefined;
  actions: string[];
  /** It leaves an event in the journal. */
  writes: boolean;
}

/** Stands for every transition between two top-level states, in either direction. */
export interface Line {
  ends: [string, string];
  points: Point[];
}

export interface State {
  name: string;
  description: string;
}

export interface Chart {
  width: number;
  height: number;
  /** The innermost state that it starts in. */
  initial: string;
  /** The top-level states, which are the ones drawn. */
  states: (State & Point & { children: State[]; isFinal: boolean; width: number; height: number })[];
  /** Those of one state stand in order of precedence. */
  transitions: Transition[];
  lines: Line[];
}

export interface Charts {
  run: Chart;
  step: Chart;
}

/** `planning` for `planning.asking`. */
export const topOf = (state = ''): string => state.split('.')[0] as string;

/** The shortest way between two states, by transitions that `allows` lets through. */
export function shortestPath(
  { transitions }: Chart,
  start: string,
  goal: string,
  allows: (transition: Transition) => boolean,
): Transition[] | undefined {
  const paths = new Map<string, Transition[]>([[start, []]]);
  for (const [state, path] of paths) {
    if (state === goal) return path;
    // Of two ways to one state, the later is the usual one: exceptions take precedence.
    const exits = new Map(transitions.filter((one) => one.from === state && allows(one)).map((one) => [one.to, one]));
    for (const [to, next] of exits) if (to && !paths.has(to)) paths.set(to, [...path, next]);
  }
  return undefined;
}
