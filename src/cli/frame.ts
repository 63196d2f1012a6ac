// One picture of a run, fitted to the screen.
import { styleText } from 'node:util';
import cliTruncate from 'cli-truncate';
import stringWidth from 'string-width';
import wrapAnsi from 'wrap-ansi';
import { itemsOf } from '../../machines/run/list.js';
import { isFinished, isOver, isScriptRunning } from '../../machines/run/queries.js';
import type { RunState, StepState } from '../../machines/run/state.js';
import { type Phase, phases } from '../../machines/run/step-chart.js';
import { clip, counted, duration } from '../../machines/text.js';
import { callsAhead, loopOf, nameOf, shownSingly } from './loops.js';
import { safeLine, safeText } from './output.js';
import { costOf } from './report.js';

export interface Screen {
  columns: number;
  rows: number;
  hasColors: boolean;
}

type Color = 'green' | 'red' | 'yellow' | 'cyan' | 'dim';

const mostSteps = 20;
const barCells = 20;
const spinner = '⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏';

/** Cuts text to this many cells, between whole characters. Only its start is measured, as it may be very long. */
export function fit(text: string, columns: number): string {
  const line = safeLine(clip(text, 16 * columns));
  const cut = cliTruncate(line, columns);
  // cli-truncate keeps a wide character that lies across the cut.
  return stringWidth(cut) > columns ? cliTruncate(line, columns - 1) : cut;
}

const looks: Partial<Record<Phase, [mark: string, color: Color, word?: string]>> = {
  pending: ['·', 'dim'],
  ready: ['·', 'dim'],
  succeeded: ['✓', 'green'],
  unexpected: ['!', 'yellow', 'unexpected'],
  failed: ['✗', 'red', 'failed'],
  dropped: ['-', 'dim', 'dropped'],
  abandoned: ['?', 'red', 'outcome unknown'],
  undone: ['↶', 'yellow', 'undone'],
  ...Object.fromEntries(['unapproved', 'inDoubt', 'blocked'].map((phase) => [phase, ['?', 'yellow', 'needs you']])),
  suspended: ['?', 'yellow', 'waiting'],
};

const seconds = (ms: number) => `${(Math.max(ms, 0) / 1000).toFixed(1)} s`;
const isActive = (step: StepState) => !isOver(step) && step.phase !== 'pending' && step.phase !== 'ready';

const sleepLeft = ({ dueAt }: StepState, now: number) => `${duration(Math.max(dueAt - now, 0))} left`;

function stepLine(step: StepState, now: number, busyMark: string): [string, Color] {
  const { spec, phase, attempts, more } = step;
  const [mark, color, word] = looks[phase] ?? [busyMark, 'cyan'];
  const notes = [
    word,
    attempts > 1 && (isOver(step) ? counted(attempts, 'attempt') : `attempt ${attempts}`),
    phases[phase].backoff && (phase === 'sleeping' ? sleepLeft(step, now) : `again in ${seconds(step.dueAt - now)}`),
    phase === 'reconciling' && 'checking whether it happened',
    more.reuses !== undefined && 'reused',
  ].filter(Boolean);
  const trouble = phase === 'succeeded' ? undefined : step.errors.at(-1)?.message;
  const detail = trouble ?? (isActive(step) ? more.progress : undefined) ?? spec.description ?? '';
  const name = spec.builtin ? nameOf(step) : `${spec.id} ${spec.tool}`;
  return [`${mark} ${name}${notes.length ? ` (${notes.join(', ')})` : ''}  ${detail}`.trim(), color];
}

/** The step that a loop's line tells of: one at work, or else its last. */
const leadOf = (loop: StepState[]) => (loop.find(isActive) ?? loop.at(-1)) as StepState;

function loopLine(run: RunState, loop: StepState[], now: number, busyMark: string): [string, Color] {
  const lead = leadOf(loop);
  const over = loop.filter(isOver);
  const total = loop.length + callsAhead(run, lead);
  const isBusy = over.length < total;
  const tally = (word: string, is: (step: StepState) => unknown) => {
    const count = over.filter(is).length;
    return count > 0 && `${count} ${word}`;
  };
  const failed = over.filter(({ phase, more }) => phase !== 'succeeded' && !more.skipped);
  const notes = [
    ...[...new Set(failed.map(({ phase }) => phase))].map((kind) =>
      tally(looks[kind]?.[2] ?? kind, ({ phase, more }) => phase === kind && !more.skipped),
    ),
    tally('skipped', ({ more }) => more.skipped),
    lead.phase === 'sleeping' && sleepLeft(lead, now),
    lead.phase === 'reconciling' && 'checking whether one happened',
    !isOver(lead) && looks[lead.phase]?.[2],
  ].filter(Boolean);
  // A loop that makes one call at a time, and that no approval has listed, has no known end.
  const hasEnd = lead.approved || total > over.length + 1;
  const filled = Math.floor((barCells * over.length) / total);
  const cellIsOn = (cell: number) =>
    hasEnd || !isBusy ? cell < filled : (cell + barCells - (over.length % barCells)) % barCells < 3;
  const bar = Array.from({ length: barCells }, (_, cell) => (cellIsOn(cell) ? '█' : '░')).join('');
  const count = hasEnd ? `${over.length}/${total}` : counted(over.length, 'call');
  const [mark, color] = isBusy
    ? [busyMark, 'cyan' as const]
    : failed.length
      ? ['!', 'yellow' as const]
      : ['✓', 'green' as const];
  const trouble = (isBusy && lead.errors.at(-1)) || failed.at(-1)?.errors.at(-1);
  const text = `${mark} ${nameOf(lead)} ${bar} ${count}${notes.length ? ` (${notes.join(', ')})` : ''}`;
  return [`${text}  ${trouble?.message ?? ''}`.trim(), color];
}

/** The step of each line, with all the steps of its loop if it stands for one. A script's `sleep` has a line while it lasts. */
function rowsOf(run: RunState, steps: StepState[]): Map<StepState, StepState[] | undefined> {
  const groups = new Map<string | StepState, StepState[]>();
  for (const step of steps) {
    if (step.phase === 'succeeded' && step.spec.builtin) continue;
    const key = loopOf(run, step) ?? step;
    if (!groups.get(key)?.push(step)) groups.set(key, [step]);
  }
  return new Map(
    [...groups.values()].flatMap((group): [StepState, StepState[] | undefined][] =>
      group.length + callsAhead(run, leadOf(group)) > shownSingly
        ? [[leadOf(group), group]]
        : group.map((step) => [step, undefined]),
    ),
  );
}

/** The steps worth a line: those at work, then those around the newest that has begun. */
function inView(steps: StepState[], room: number): StepState[] {
  if (steps.length <= room) return steps;
  const chosen = new Set(steps.filter(isActive).slice(0, room));
  const focus = steps.findLastIndex((step) => step.attempts > 0 || isActive(step));
  for (let distance = 0; chosen.size < room; distance++) {
    for (const step of [steps[focus - distance], steps[focus + distance]]) {
      if (step && chosen.size < room) chosen.add(step);
    }
  }
  return steps.filter((step) => chosen.has(step));
}

function activity(run: RunState, steps: StepState[]): string {
  if (run.undoing) return 'undoing';
  if (run.abort) return 'aborting';
  if (isScriptRunning(run) && run.sleeping && steps.every((step) => isOver(step) || step.phase === 'sleeping'))
    return 'sleeping (Ctrl-C pauses the run)';
  if (isScriptRunning(run) || !steps.every(isOver)) return 'executing';
  return run.planning.reason === 'replan' ? 'replanning' : 'planning';
}

/** The end of a draft, in at most `room` rows: what has scrolled off a screen could not be taken back. */
function draftLines(draft: string, columns: number, room: number): string[] {
  if (!draft || room < 1) return [];
  // Cut at a place that seldom moves, so that a long paragraph is not wrapped anew with each word.
  const screenful = columns * room;
  const end = draft.slice(Math.max(Math.floor(draft.length / screenful) - 2, 0) * screenful);
  const text = safeText(end).replaceAll('\t', '    ');
  return wrapAnsi(text, columns, { hard: true, trim: false }).split('\n').slice(-room);
}

/** The plan, the answer's draft and the cost so far, no line wider than the screen. A `still` has no status line, and is left standing. */
export function frameOf(run: RunState, screen: Screen, now: number, still = false, draft = ''): string[] {
  const steps = itemsOf(run.steps);
  const busyMark = still ? '·' : (spinner[Math.floor(now / 80) % spinner.length] as string);
  // Three rows are kept for the count of hidden steps, the status and the cursor.
  const rows = rowsOf(run, steps);
  const written = draftLines(draft, screen.columns - 1, screen.rows - 3);
  const shown = inView([...rows.keys()], Math.max(Math.min(screen.rows - 3 - written.length, mostSteps), 0));
  const lines = shown.map((step): [string, Color?] => {
    const loop = rows.get(step);
    return loop ? loopLine(run, loop, now, busyMark) : stepLine(step, now, busyMark);
  });
  if (shown.length && shown.length < rows.size) lines.push([`… and ${rows.size - shown.length} more`, 'dim']);
  for (const line of written) lines.push([line]);
  if (!still) {
    // How many steps a script has is not known until it ends.
    const count = steps.length && !run.script ? [`${steps.filter(isFinished).length}/${steps.length} steps`] : [];
    const status = [
      draft ? 'writing the answer' : activity(run, steps),
      ...count,
      seconds(run.usage.activeMs + now - run.at),
      ...costOf(run.usage),
    ];
    lines.push([`${busyMark} ${status.join(' · ')}`, 'dim']);
  }
  return lines.map(([text, color]) => {
    // The last column is left free, as some terminals wrap as soon as it is filled.
    const line = fit(text, screen.columns - 1);
    if (!screen.hasColors || !color) return line;
    const painted = color === 'dim' ? line.length : 1;
    return styleText(color, line.slice(0, painted), { validateStream: false }) + line.slice(painted);
  });
}
