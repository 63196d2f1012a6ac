import type { Json } from '../../machines/json.js';
import type { Failure, Replan } from '../../machines/run/events.js';
import type { StepResult } from '../../machines/run/result.js';
import { data, fairShare, line } from './preview.js';

/** The room for an old step. One that went wrong gets more, so that its errors are kept. */
const briefChars = { fine: 260, troubled: 900 };

const isTroubled = (step: StepResult) => step.errors.length > 0 || step.status !== 'succeeded';

function distinctErrors(errors: Failure[]): Json | undefined {
  const isRepeat = (error: Failure, next?: Failure) =>
    error.message === next?.message && error.status === next.status && error.code === next.code;
  const distinct = errors.filter((error, i) => !isRepeat(error, errors[i + 1]));
  const shown = distinct.map(({ name: _, message, ...rest }) =>
    Object.keys(rest).length > 0 ? { message, ...rest } : message,
  );
  return shown.length > 0 ? shown : undefined;
}

/** What a step did, in at most `maxChars`. `intent` adds what it was for; `replan` is the one that it set off. */
function stepText(step: StepResult, maxChars: number, intent: boolean, replan?: Replan): string {
  const attempts = step.attempts > 1 ? ` after ${step.attempts} attempts` : '';
  const trigger = replan ? ` (${replan.trigger})` : '';
  const title = line(
    `${step.id} ${step.tool} ${step.status}${step.partial ? ' (it may have had part of its effect)' : ''}${attempts}${trigger}`,
    maxChars / 2,
  );
  const fields = {
    purpose: intent || isTroubled(step) ? step.description : undefined,
    expected: isTroubled(step) ? step.expect : undefined,
    input: step.input,
    output: step.output,
    errors: distinctErrors(step.errors),
    trigger: step.errors.some(({ message }) => message === replan?.message) ? undefined : replan?.message,
  };
  return `${title} ${data(fields, maxChars - title.length - 2)}\n`;
}

interface Forms {
  maxChars: number;
  replan: string | undefined;
  full: string;
  brief: string;
}

const cache = new WeakMap<StepResult, Forms>();

function formsOf(step: StepResult, maxChars: number, replan: Replan | undefined): Forms {
  const known = cache.get(step);
  if (known?.maxChars === maxChars && known.replan === replan?.message) return known;
  const full = stepText(step, maxChars, true, replan);
  const room = briefChars[isTroubled(step) || replan ? 'troubled' : 'fine'];
  const brief = full.length <= room ? full : stepText(step, room, false, replan);
  const forms = { maxChars, replan: replan?.message, full, brief };
  cache.set(step, forms);
  return forms;
}

const byStep = (replans: Replan[]) => new Map(replans.map((replan) => [replan.stepId, replan]));

/** Counts the oldest steps, and still shows the latest of those that went wrong. */
function summary(steps: StepResult[], forms: Forms[], maxChars: number): string {
  if (steps.length === 0) return '';
  const counts = new Map<string, number>();
  for (const { tool, status } of steps) counts.set(`${tool} ${status}`, (counts.get(`${tool} ${status}`) ?? 0) + 1);
  const tally = [...counts].map(([kind, count]) => `${kind} ${count}x`).join(', ');
  const title = line(`${steps.length} earlier steps are omitted, but for their latest errors: ${tally}`, maxChars / 4);
  let errors = '';
  for (let i = steps.length - 1; i >= 0; i--) {
    const brief = steps[i]?.errors.length ? (forms[i]?.brief ?? '') : '';
    if (title.length + errors.length + brief.length >= maxChars) break;
    errors = brief + errors;
  }
  return `${title}\n${errors}`;
}

/** How far the layout of a history has got: the steps before `firstBrief` are summed up, and those before `firstFull` brief. */
interface Layout {
  maxChars: number;
  steps: StepResult[];
  replans: number;
  forms: Forms[];
  firstBrief: number;
  firstFull: number;
  briefSize: number;
  fullSize: number;
  summary: string;
}

/** By a run's first step, so that the next request lays out only the steps that are new. */
const layouts = new WeakMap<StepResult, Layout>();

function layoutSoFar(steps: StepResult[], replans: Replan[], maxChars: number): Layout {
  const known = steps[0] && layouts.get(steps[0]);
  if (
    known?.maxChars === maxChars &&
    known.replans <= replans.length &&
    known.steps.every((step, i) => step === steps[i])
  ) {
    const added = new Set(steps.slice(known.steps.length).map(({ id }) => id));
    if (replans.slice(known.replans).every(({ stepId }) => stepId === undefined || added.has(stepId))) return known;
  }
  return {
    maxChars,
    steps: [],
    replans: 0,
    forms: [],
    firstBrief: 0,
    firstFull: 0,
    briefSize: 0,
    fullSize: 0,
    summary: '',
  };
}

/**
 * Steps as a text that grows by appending. At the cap, all but the newest become brief at once, and the oldest brief
 * ones are summed up, so the start of the text changes seldom. The batches follow from the steps alone, so a resumed
 * run sends the same text.
 */
export function growingHistory(steps: StepResult[], replans: Replan[], maxChars: number): string {
  const layout = layoutSoFar(steps, replans, maxChars);
  const triggers = byStep(replans.slice(layout.replans));
  const summaryChars = Math.floor(maxChars / 8);
  const { forms } = layout;
  let { firstBrief, firstFull, briefSize, fullSize } = layout;
  for (const step of steps.slice(forms.length)) {
    const newest = formsOf(step, Math.floor(maxChars * 0.3), triggers.get(step.id));
    layout.steps.push(step);
    forms.push(newest);
    fullSize += newest.full.length;
    if ((firstBrief > 0 ? summaryChars : 0) + briefSize + fullSize <= maxChars) continue;
    for (; firstFull < forms.length - 1 && fullSize > maxChars / 4; firstFull++) {
      fullSize -= forms[firstFull]?.full.length ?? 0;
      briefSize += forms[firstFull]?.brief.length ?? 0;
    }
    if (briefSize <= maxChars / 3) continue;
    for (; briefSize > maxChars / 6; firstBrief++) briefSize -= forms[firstBrief]?.brief.length ?? 0;
  }
  if (firstBrief > layout.firstBrief) layout.summary = summary(steps.slice(0, firstBrief), forms, summaryChars);
  Object.assign(layout, { replans: replans.length, firstBrief, firstFull, briefSize, fullSize });
  if (steps[0]) layouts.set(steps[0], layout);
  const shown = forms.slice(firstBrief).map(({ brief, full }, i) => (firstBrief + i < firstFull ? brief : full));
  return layout.summary + shown.join('');
}

/** Steps that share `maxChars` evenly, none taking more than `maxEach`, unless they are too many for that. */
export function sharedHistory(
  steps: StepResult[],
  replans: Replan[],
  maxChars: number,
  maxEach = maxChars / 2,
): string {
  const triggers = byStep(replans);
  const write = (step: StepResult, room: number) => stepText(step, Math.floor(room), false, triggers.get(step.id));
  if (steps.length > maxChars / 32) return growingHistory(steps, replans, maxChars);
  const sized = steps.map((step) => ({ step, text: write(step, maxEach) }));
  const sizes = sized.map(({ text }) => text.length);
  const share = fairShare(sizes, maxChars);
  if (share < briefChars.fine) return growingHistory(steps, replans, maxChars);
  return sized.map(({ step, text }) => (text.length <= share ? text : write(step, share))).join('');
}
