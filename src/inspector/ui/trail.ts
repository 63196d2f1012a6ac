// The journal names only the transitions that wrote to it. Those in between are found in the chart.
import type { RunEvent } from '../../../machines/run/events.js';
import type { RunState } from '../../../machines/run/state.js';
import type { Chart, Transition } from './chart.js';

/** How the chart came to write one event, and where that left it. */
export interface Move {
  path: Transition[];
  /** The transition that wrote the event. A pause has none, nor has an event that another version's chart wrote. */
  writer: Transition | undefined;
  state: string;
}

/** The shortest way between two states by transitions that write nothing. */
function silentPath({ transitions }: Chart, start: string, goal: string): Transition[] | undefined {
  const paths = new Map<string, Transition[]>([[start, []]]);
  for (const [state, path] of paths) {
    if (state === goal) return path;
    for (const next of transitions) {
      if (next.from === state && next.to && !next.writes && !paths.has(next.to)) paths.set(next.to, [...path, next]);
    }
  }
  return undefined;
}

/** Where the chart rests until a report comes; nowhere else, if no step is out. */
function restOf(run: RunState): string | undefined {
  if (run.undoing) return 'undoing';
  if (run.busy) return 'executing';
  return run.sleeping || run.planning.modelCall === 'backoff' ? 'retrying' : undefined;
}

/** Follows a journal through the chart: call it with each event in turn, and the run before that event. */
export function tracker(chart: Chart): (event: RunEvent, before: RunState) => Move {
  let last: Move = { path: [], writer: undefined, state: chart.initial };
  const paths = new Map<string, Transition[] | undefined>();
  const pathTo = (start: string, goal: string) => {
    const key = `${start} ${goal}`;
    if (!paths.has(key)) paths.set(key, silentPath(chart, start, goal));
    return paths.get(key);
  };

  function moveFor(event: RunEvent, before: RunState): Move {
    if (event.type === 'run.paused') return { path: [], writer: undefined, state: last.state };
    const writer = chart.transitions.find(
      ({ from, guard, writes }) => writes && from === event.state && guard === event.guard,
    );
    const from = event.state ?? restOf(before) ?? last.state;
    const lead = pathTo(last.state, from);
    // One transition may write several events. After a crash or a pause, a new driver starts from nowhere.
    if (!lead && writer === last.writer && event.type !== 'run.resumed') return { ...last, path: [] };
    const state = writer?.to ?? from;
    const rest = event.type === 'run.ended' ? event.status : event.type === 'run.waiting' ? 'waiting' : state;
    return {
      path: [...(lead ?? []), ...(writer ? [writer] : []), ...(pathTo(state, rest) ?? [])],
      writer,
      state: rest,
    };
  }

  return (event, before) => {
    last = moveFor(event, before);
    return last;
  };
}
