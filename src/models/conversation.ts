// The run so far, as messages that grow by appending, so that a provider can cache all that it has seen.
import type { Turn } from '../../machines/run/turns.js';
import { digest } from './history.js';
import { fit, lines, omitted } from './preview.js';
import type { PlanRequest, ToolSpec } from './roles.js';
import { type Outcome, remarks, scriptOf, turnText } from './turn.js';

/** Shares of the cap. The newest turn always fits beside the summary, the brief turns and the closing words. */
const shares = { newest: { plan: 0.5, incremental: 0.3 }, kept: 1 / 4, brief: 1 / 6, summary: 1 / 6, closing: 1 / 8 };
const briefChars = { fine: 700, troubled: 1800 };
/** What `prompt` puts around a reply. */
const framingChars = 14;
const hourMs = 3_600_000;

const formats = new Map<string, Intl.DateTimeFormat>();

export function dateLine(now: number, timeZone: string): string {
  const [short, long] = ['2-digit', 'long'] as const;
  const fields = { weekday: long, year: 'numeric', month: short, day: short, hour: short, minute: short } as const;
  const format = formats.get(timeZone) ?? new Intl.DateTimeFormat('en-US', { ...fields, hourCycle: 'h23', timeZone });
  formats.set(timeZone, format);
  const { weekday, year, month, day, hour, minute } = Object.fromEntries(
    format.formatToParts(now).map(({ type, value }) => [type, value]),
  );
  return `Now: ${weekday} ${year}-${month}-${day} ${hour}:${minute} (${timeZone})\n`;
}

interface Entry {
  turn: Turn;
  outcome: Outcome;
  full: ReturnType<typeof turnText>;
  brief?: ReturnType<typeof turnText>;
}

/** How far the layout has got: the turns before `firstBrief` are summed up, and those before `firstFull` are brief. */
interface Layout {
  maxChars: number;
  tools: ReadonlyMap<string, ToolSpec>;
  entries: Entry[];
  /** How many of the turns ran a script. */
  scripts: number;
  firstBrief: number;
  firstFull: number;
  briefSize: number;
  fullSize: number;
  summary: string;
}

const sizeOf = (text: Entry['full'] | undefined) =>
  text ? text.report.length + (text.reply?.length ?? 0) + framingChars : 0;
const ranScript = ({ accepted, decision }: Turn) => accepted === true && scriptOf(decision) !== undefined;

function outcomeOf(request: PlanRequest, index: number, scripts: number): Outcome {
  const { turns, timeZone } = request;
  const [before, turn, next] = [turns[index - 1], turns[index] as Turn, turns[index + 1]];
  const steps = request.steps.slice(turn.firstStep, next?.firstStep);
  const { askedAt = 0 } = turn;
  const isLater = askedAt - (before?.askedAt ?? askedAt) >= hourMs;
  return {
    ...turn,
    // An earlier message stays as it was sent. The turn that undid the step says so.
    steps: next ? steps.map((step) => (step.status === 'undone' ? { ...step, status: 'succeeded' } : step)) : steps,
    replans: request.replans.slice(turn.firstReplan, next?.firstReplan),
    answers: request.answers.slice(turn.firstAnswer, next?.firstAnswer),
    ...(ranScript(turn) && { ending: request.scripts[scripts]?.ending }),
    ...(isLater && { time: dateLine(askedAt, timeZone) }),
  };
}

/** Counts the oldest turns' calls, and keeps what went wrong in them and what people said. */
function summaryOf({ entries, firstBrief, tools, maxChars }: Layout): string {
  const outcomes = entries.slice(0, firstBrief).map(({ outcome }) => outcome);
  const undone = new Set(outcomes.flatMap((outcome) => outcome.undone ?? []));
  const steps = outcomes
    .flatMap((outcome) => outcome.steps)
    .map((step) => (undone.has(step.id) ? { ...step, status: 'undone' as const } : step));
  const [replans, answers] = [outcomes.flatMap((one) => one.replans), outcomes.flatMap((one) => one.answers)];
  const listsIds = (tool: string) => tools.get(tool)?.undoable === true;
  const title = `${omitted(firstBrief, 'turns')}. Their variables stay, and outputOf(id) gives any output.\n`;
  const parts = [
    () => title,
    (room: number) => digest(steps, replans, room, { listsIds }),
    ...remarks({ replans, answers }),
  ];
  return fit(parts, Math.floor(maxChars * shares.summary));
}

/** At the cap, older turns become brief in one batch, and the oldest are summed up, so that the start changes seldom. */
function makeRoom(layout: Layout): void {
  const { entries, maxChars, tools } = layout;
  const summarySize = layout.firstBrief > 0 ? maxChars * shares.summary : 0;
  if (summarySize + layout.briefSize + layout.fullSize <= maxChars * (1 - shares.closing)) return;
  for (; layout.firstFull < entries.length - 1 && layout.fullSize > maxChars * shares.kept; layout.firstFull++) {
    const entry = entries[layout.firstFull] as Entry;
    const { replans, answers } = entry.outcome;
    const room = briefChars[replans.length + answers.length > 0 ? 'troubled' : 'fine'];
    entry.brief = sizeOf(entry.full) <= room ? entry.full : turnText(entry.outcome, tools, room);
    layout.fullSize -= sizeOf(entry.full);
    layout.briefSize += sizeOf(entry.brief);
  }
  if (layout.briefSize <= maxChars * shares.brief) return;
  for (; layout.briefSize > (maxChars * shares.brief) / 2; layout.firstBrief++)
    layout.briefSize -= sizeOf(entries[layout.firstBrief]?.brief);
  layout.summary = '';
}

function addTurn(layout: Layout, request: PlanRequest): void {
  const { entries, maxChars, tools } = layout;
  const turn = request.turns[entries.length] as Turn;
  const outcome = outcomeOf(request, entries.length, layout.scripts);
  const full = turnText(outcome, tools, Math.floor(maxChars * shares.newest[request.mode]) - framingChars);
  entries.push({ turn, outcome, full });
  layout.scripts += Number(ranScript(turn));
  layout.fullSize += sizeOf(full);
  makeRoom(layout);
}

/** By a run's first turn, so that a request lays out only what is new. The layout follows from the turns alone. */
const layouts = new WeakMap<Turn, Layout>();

function layoutOf(request: PlanRequest, maxChars: number): Layout {
  const { turns, tools } = request;
  const known = turns[0] && layouts.get(turns[0]);
  // The last turn may have gone on since it was laid out, as when a person gives feedback after a halt.
  const isKept =
    known?.maxChars === maxChars &&
    known.entries.length < turns.length &&
    known.entries.every(({ turn }, i) => turn === turns[i]) &&
    isWhole(known, turns);
  const empty = { scripts: 0, firstBrief: 0, firstFull: 0, briefSize: 0, fullSize: 0, summary: '' };
  const layout = isKept
    ? known
    : { ...empty, maxChars, entries: [], tools: new Map(tools.map((one) => [one.name, one])) };
  while (layout.entries.length < turns.length) addTurn(layout, request);
  if (layout.firstBrief > 0) layout.summary ||= summaryOf(layout);
  if (turns[0]) layouts.set(turns[0], layout);
  return layout;
}

function isWhole({ entries }: Layout, turns: Turn[]): boolean {
  const { turn, outcome } = entries.at(-1) as Entry;
  const next = turns[entries.length] as Turn;
  return (
    turn.firstReplan + outcome.replans.length === next.firstReplan &&
    turn.firstAnswer + outcome.answers.length === next.firstAnswer
  );
}

/** What only this call is told. */
function closing({ reason, problems, candidate }: PlanRequest, maxChars: number): string {
  const parts = [];
  if (reason === 'continue' && problems?.length) parts.push((room: number) => lines(problems, room));
  if (candidate && candidate.index > 0) {
    const place = `This is candidate ${candidate.index + 1} of ${candidate.of}.`;
    parts.push(() => `${place} Think of ${candidate.index + 1} different sound approaches, and use the last.\n`);
  }
  return fit(parts, maxChars);
}

/** The rest of the first message, and then the model's and the user's in turn: at most `maxChars` in all. */
export function conversation(request: PlanRequest, maxChars: number): string[] {
  const { entries, firstBrief, summary } = layoutOf(request, maxChars);
  const messages = [summary];
  for (const { full, brief } of entries.slice(firstBrief)) {
    const { reply, report } = brief ?? full;
    if (reply) messages.push(reply, report);
    else messages[messages.length - 1] += report;
  }
  messages[messages.length - 1] += closing(request, Math.floor(maxChars * shares.closing));
  return messages;
}
