// One picture of a run, fitted to the screen.
import { styleText } from 'node:util';
import cliTruncate from 'cli-truncate';
import stringWidth from 'string-width';
import { itemsOf } from '../../machines/run/list.js';
import { isFinished, isOver, type RunState, type StepState } from '../../machines/run/state.js';
import { type Phase, phases } from '../../machines/run/step-chart.js';
import { clip, counted } from '../../machines/text.js';
import { safeLine } from './output.js';
import { costOf } from './report.js';

export interface Screen {
  columns: number;
  rows: number;
  hasColors: boolean;
}

type Color = 'green' | 'red' | 'yellow' | 'cyan' | 'dim';

const mostSteps = 20;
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
  ...Object.fromEntries(
    ['unapproved', 'inDoubt', 'blocked', 'suspended'].map((phase) => [phase, ['?', 'yellow', 'needs you']]),
  ),
};

const seconds = (ms: number) => `${(Math.max(ms, 0) / 1000).toFixed(1)} s`;
const isActive = (step: StepState) => !isOver(step) && step.phase !== 'pending' && step.phase !== 'ready';

function stepLine(step: StepState, now: number, busyMark: string): [string, Color] {
  const { spec, phase, attempts, more } = step;
  const [mark, color, word] = looks[phase] ?? [busyMark, 'cyan'];
  const notes = [
    word,
    attempts > 1 && (isOver(step) ? counted(attempts, 'attempt') : `attempt ${attempts}`),
    phases[phase].backoff && `again in ${seconds(step.dueAt - now)}`,
    phase === 'reconciling' && 'checking whether it happened',
    more.reuses !== undefined && 'reused',
  ].filter(Boolean);
  const trouble = phase === 'succeeded' ? undefined : step.errors.at(-1)?.message;
  const detail = trouble ?? (isActive(step) ? more.progress : undefined) ?? spec.description ?? '';
  return [`${mark} ${spec.id} ${spec.tool}${notes.length ? ` (${notes.join(', ')})` : ''}  ${detail}`.trim(), color];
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
  return [...chosen].sort((a, b) => a.position - b.position);
}

function activity(run: RunState, steps: StepState[]): string {
  if (run.undoing) return 'undoing';
  if (run.abort) return 'aborting';
  if (!steps.every(isOver)) return 'executing';
  return run.planning.reason === 'replan' ? 'replanning' : 'planning';
}

/** The plan and the cost so far, no line wider than the screen. A `still` has no status line, and is left standing. */
export function frameOf(run: RunState, screen: Screen, now: number, still = false): string[] {
  const steps = itemsOf(run.steps);
  const busyMark = still ? '·' : (spinner[Math.floor(now / 80) % spinner.length] as string);
  // Three rows are kept for the count of hidden steps, the status and the cursor.
  const shown = inView(steps, Math.max(Math.min(screen.rows - 3, mostSteps), 0));
  const lines = shown.map((step) => stepLine(step, now, busyMark));
  if (shown.length && shown.length < steps.length) lines.push([`… and ${steps.length - shown.length} more`, 'dim']);
  if (!still) {
    const count = steps.length ? [`${steps.filter(isFinished).length}/${steps.length} steps`] : [];
    const status = [activity(run, steps), ...count, seconds(run.usage.activeMs + now - run.at), ...costOf(run.usage)];
    lines.push([`${busyMark} ${status.join(' · ')}`, 'dim']);
  }
  return lines.map(([text, color]) => {
    // The last column is left free, as some terminals wrap as soon as it is filled.
    const line = fit(text, screen.columns - 1);
    if (!screen.hasColors) return line;
    const painted = color === 'dim' ? line.length : 1;
    return styleText(color, line.slice(0, painted), { validateStream: false }) + line.slice(painted);
  });
}
