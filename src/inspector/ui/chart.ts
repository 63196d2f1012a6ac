// The chart as the page knows it: plain data, made from the machine when the page is built.
export interface Point {
  x: number;
  y: number;
}

export interface Transition {
  /** Absent for a transition of the root, which can be taken in any state. */
  from?: string | undefined;
  /** Absent if the chart stays where it is. */
  to?: string | undefined;
  /** The event that it waits for; absent if it is tried at once. */
  on?: string | undefined;
  guard?: string | undefined;
  actions: string[];
  /** It leaves an event in the journal. */
  writes: boolean;
}

/** Stands for every transition between two states, in either direction. */
export interface Line {
  ends: [string, string];
  points: Point[];
}

export interface Chart {
  width: number;
  height: number;
  initial: string;
  states: (Point & { name: string; description: string; isFinal: boolean; width: number; height: number })[];
  /** Those of one state stand in order of precedence. */
  transitions: Transition[];
  lines: Line[];
}
