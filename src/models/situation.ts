import { isObject, type Json } from '../../machines/json.js';
import { growingHistory, sharedHistory } from './history.js';
import { data, line, lines } from './preview.js';
import { writeStep } from './reply.js';
import type { PlanRequest } from './roles.js';

/** What people and the verifier have said. It goes before the steps, so that those can grow by appending. */
function remarks({ answers, replans }: PlanRequest, maxChars: number): string {
  const said = [
    ...replans.filter(({ stepId }) => stepId === undefined).map(({ trigger, message }) => `${trigger}: ${message}`),
    ...answers.map(({ question, text }) => `You asked: ${question} The user said: ${text}`),
  ];
  return said.length > 0 ? `\nFeedback and answers:\n${lines(said, maxChars - 24)}` : '';
}

/** The refused decision in the model's own notation. In incremental mode, nothing beyond one step is ever shown. */
function refusedReply({ refused, mode }: PlanRequest): Json | undefined {
  if (!isObject(refused) || !Array.isArray(refused.steps)) return mode === 'plan' ? refused : undefined;
  if (mode === 'incremental' && refused.steps.length > 1) return undefined;
  return { ...(refused.undo && { undo: refused.undo }), steps: refused.steps.map(writeStep) };
}

function replanning({ plan, steps, replans, mode }: PlanRequest, room: number): string {
  const last = replans.at(-1);
  // In incremental mode a step's trigger stands beside it, and nothing follows, so the next prompt only appends.
  if (!last || (mode === 'incremental' && last.stepId !== undefined)) return '';
  const done = new Set(steps.filter(({ status }) => status === 'succeeded').map(({ id }) => id));
  const unfinished = plan?.steps?.filter(({ id }) => !done.has(id)).map(writeStep);
  const place = last.stepId === undefined ? '' : ` at ${line(last.stepId, 60)}`;
  const evidence = data({ cause: last.message, 'unfinished steps': unfinished?.length ? unfinished : undefined }, room);
  const next =
    mode === 'plan' ? 'plan only what is left to do, avoiding that cause' : 'give one step, or another outcome';
  return `\nStopped${place} (${last.trigger}). ${evidence}\nSay why in "analysis", then ${next}.\n`;
}

function repairing(request: PlanRequest, room: number): string {
  const problems = lines(request.problems ?? [], room);
  const shown = data({ reply: refusedReply(request) }, room);
  return `\nYour last reply was refused, and none of it ran. ${shown}\n${problems}Reply again in full, with every problem fixed.\n`;
}

/** What this call asks for, in about `maxChars`. */
function closing(request: PlanRequest, maxChars: number): string {
  const { reason, mode, problems, candidate } = request;
  const askedFor = reason === 'repair' ? request.repairing : reason;
  const room = Math.floor(maxChars / (reason === 'repair' ? 3 : 1));
  let text = askedFor === 'replan' ? replanning(request, room) : '';
  if (reason === 'continue' && problems?.length)
    text += `\nThe plan's answer did not resolve:\n${lines(problems, room)}`;
  if (askedFor === 'continue' && mode === 'plan')
    text += '\nAnswer if the goal is reached; if not, plan what is left.\n';
  if (reason === 'repair') text += repairing(request, room);
  if (candidate && candidate.index > 0) {
    text += `\nThis is candidate ${candidate.index + 1} of ${candidate.of}. Take a different approach from the most obvious: `;
    text += `think of ${candidate.index + 1} sound ones, and use the last.\n`;
  }
  return text;
}

/** The fixed words of `closing`, at their longest. */
const closingWordsChars = 520;

/** All that the planner is told of the run so far, in at most `maxChars`. */
export function situation(request: PlanRequest, maxChars: number): string {
  const { steps, replans, mode } = request;
  const before = remarks(request, Math.floor(maxChars / 4));
  const closingChars = Math.floor(maxChars / (mode === 'plan' ? 4 : 12));
  const after = closing(request, closingChars);
  if (steps.length === 0) return before + after;
  const title = '\nSteps so far:\n';
  const room = maxChars - before.length - title.length;
  // A growing history needs the same room every time, or its batches would move.
  const history =
    mode === 'plan'
      ? sharedHistory(steps, replans, room - after.length)
      : growingHistory(steps, replans, room - closingChars - closingWordsChars);
  return before + title + history + after;
}
