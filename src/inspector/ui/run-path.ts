// The journal names only the transitions that wrote to it. Those in between are found in the chart.
import type { RunEvent } from '../../../machines/run/events.js';
import { type RunState, stepAt } from '../../../machines/run/state.js';
import { type Chart, shortestPath, type Transition } from './chart.js';

/** How the run's chart came to write one event, and where that left it. */
export interface Move {
  path: Transition[];
  /** The transition that wrote the event. A pause has none, nor has an event that another version's chart wrote. */
  writer: Transition | undefined;
  state: string;
}

/** An event that a step's own chart chose has that chart's guard, and one of these states. */
const stepActions: Record<string, string> = { executing: 'startStep', observing: 'judgeStep' };

/** Which of the run's guards hands a step to `judgeStep`. */
const judgedBy: Record<string, string> = { unknown: 'hasUnknownOutcome', modelFailed: 'stepAskFailed' };

export const isStepChoice = ({ state = '' }: RunEvent): boolean => Object.hasOwn(stepActions, state);

/** The transitions that could have written an event. */
function writersOf({ transitions }: Chart, event: RunEvent, before: RunState): Transition[] {
  if (!isStepChoice(event)) {
    return transitions.filter(({ from, guard, writes }) => writes && from === event.state && guard === event.guard);
  }
  const choosers = transitions.filter(({ actions }) => actions.includes(stepActions[event.state ?? ''] ?? ''));
  const [position] = before.inbox;
  if (event.state === 'executing' || position === undefined) return choosers;
  return choosers.filter(({ guard }) => guard === (judgedBy[stepAt(before, position).phase] ?? 'hasOutcome'));
}

/** Where the chart rests until a report comes; nowhere else, if no step is out. */
function restOf(run: RunState): string | undefined {
  if (run.undoing) return 'undoing';
  if (run.busy) return 'executing';
  return run.sleeping || run.planning.modelCall === 'backoff' ? 'retrying' : undefined;
}

/** The state that fits an event of another version's chart. */
function likelyState(event: RunEvent, run: RunState): string {
  const planning = run.planning.reason === 'replan' ? 'replanning' : 'planning';
  if (event.type === 'run.started' || event.type === 'replan.started') return planning;
  if ('role' in event && event.role === 'planner') return `${planning}.asking`;
  return restOf(run) ?? (event.type === 'plan.accepted' ? 'executing' : 'observing.deciding');
}

/** Follows a journal through the run's chart: call it with each event in turn, and the run before and after it. */
export function runTracker(chart: Chart): (event: RunEvent, before: RunState, run: RunState) => Move {
  let last: Move = { path: [], writer: undefined, state: chart.initial };
  let lastType = '';
  const paths = new Map<string, Transition[] | undefined>();
  const silentPath = (start: string, goal: string) => {
    const key = `${start} ${goal}`;
    if (!paths.has(key))
      paths.set(
        key,
        shortestPath(chart, start, goal, ({ writes }) => !writes),
      );
    return paths.get(key);
  };

  function wayTo(event: RunEvent, before: RunState, run: RunState): Move {
    if (event.type === 'run.paused') return { path: [], writer: undefined, state: last.state };
    const ways = writersOf(chart, event, before).map((writer) => {
      const from = writer.from ?? restOf(before) ?? last.state;
      return { writer, from, lead: silentPath(last.state, from) };
    });
    const [way] = ways.sort((a, b) => (a.lead?.length ?? 99) - (b.lead?.length ?? 99));
    if (!way) return { path: [], writer: undefined, state: likelyState(event, run) };
    const { writer, from, lead = [] } = way;
    // One transition may write several events. After a crash or a pause, a new process starts from nowhere.
    const isSameMove = writer === last.writer && writer.to && event.type !== lastType && event.type !== 'run.resumed';
    if (isSameMove && !isStepChoice(event)) return { ...last, path: [] };
    return { path: [...lead, writer], writer, state: writer.to ?? from };
  }

  return (event, before, run) => {
    const { path, writer, state } = wayTo(event, before, run);
    const rest = event.type === 'run.ended' ? event.status : event.type === 'run.waiting' ? 'waiting' : state;
    last = { path: [...path, ...((writer && silentPath(state, rest)) ?? [])], writer, state: rest };
    lastType = event.type;
    return last;
  };
}
