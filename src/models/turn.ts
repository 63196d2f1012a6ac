// One turn of a run, as two messages: what the planner decided, and what it is told of the outcome.
import { isObject, type Json } from '../../machines/json.js';
import type { Replan } from '../../machines/run/events.js';
import type { StepResult } from '../../machines/run/result.js';
import type { Turn } from '../../machines/run/turns.js';
import { digest, sharedHistory } from './history.js';
import { data, excerpt, fit, line, lines, type Part } from './preview.js';
import type { PlanRequest, ToolSpec } from './roles.js';

/** A turn with all that followed its decision. */
export interface Outcome extends Pick<Turn, 'decision' | 'accepted' | 'problems' | 'misfits' | 'undone'> {
  steps: StepResult[];
  replans: Replan[];
  answers: PlanRequest['answers'];
  ending?: PlanRequest['scripts'][number]['ending'];
  /** The date, if much time has passed. */
  time?: string;
}

/** How many calls of one tool are shown, of a script that ran to its end. */
const samples = 3;

/** The triggers whose message a person wrote. Any other may quote a tool, and so is data. */
const isFeedback = ({ trigger }: Replan) => trigger === 'plan-rejected' || trigger === 'steered';

export const scriptOf = (decision: Json | undefined): string | undefined =>
  isObject(decision) && typeof decision.script === 'string' ? decision.script : undefined;

const said =
  (words: string, fields: Record<string, Json | undefined>): Part =>
  (maxChars) =>
    `${words}${data(fields, maxChars - words.length - 1)}\n`;

const words =
  (text: string): Part =>
  () =>
    `${text}\n`;

/** A decision as a model writes it. A list of steps has no such form. */
function replyOf(decision: Json | undefined): { tag?: string; text: string } | undefined {
  if (typeof decision === 'string') return { text: decision.trim() || '(nothing)' };
  if (!isObject(decision)) return undefined;
  const { script, question, steps, answer, undo } = decision;
  if (typeof script === 'string') return { tag: 'plan', text: `\n${script}\n` };
  if (typeof question === 'string') return { tag: 'question', text: question };
  const isBare = Array.isArray(steps) && steps.length === 0 && undo === undefined;
  return isBare && typeof answer === 'string' ? { tag: 'answer', text: answer } : undefined;
}

/** What people have said in these turns. */
export function remarks({ answers, replans }: Pick<Outcome, 'answers' | 'replans'>, asked?: Json): Part[] {
  const given = new Set(answers.map(({ text }) => text));
  const all = [
    ...answers.map(({ question, text }) =>
      question === asked ? text : `${text} (in reply to: ${line(question, 300)})`,
    ),
    ...replans
      .filter((replan) => isFeedback(replan) && !given.has(replan.message))
      .map(({ trigger, message }) => (trigger === 'steered' ? message : `I turned the plan down: ${message}`)),
  ];
  const title = 'The user said:\n';
  return all.length > 0 ? [(maxChars) => title + lines(all, maxChars - title.length)] : [];
}

/** The first few calls of each tool. */
function sampleOf(steps: StepResult[]): StepResult[] {
  const counts = new Map<string, number>();
  return steps.filter(({ tool }) => (counts.set(tool, (counts.get(tool) ?? 0) + 1).get(tool) ?? 0) <= samples);
}

function scriptParts({ steps, replans, ending, misfits }: Outcome, tools: ReadonlyMap<string, ToolSpec>): Part[] {
  const value = ending?.kind === 'failed' ? undefined : ending?.value;
  const changes = steps.filter(({ tool }) => tools.get(tool)?.effect !== 'read');
  // After a script that was stopped, the planner must know exactly what has been changed.
  const shown = value === undefined ? changes : sampleOf(changes);
  const listsIds = (tool: string) => tools.get(tool)?.undoable === true;
  const hasNoValue = ending?.kind === 'returned' && value === null;
  const calls: Part = (maxChars) =>
    hasNoValue
      ? sharedHistory(steps, replans, maxChars, maxChars)
      : digest(steps, replans, maxChars, { shown, listsIds });
  const parts = steps.length > 0 ? [calls] : [];
  if (ending?.logs) parts.push(said('', { logged: ending.logs }));
  if (ending?.kind === 'returned')
    parts.push(hasNoValue ? words('It returned nothing.') : said('', { returned: value }));
  if (ending?.kind === 'finished' && replans.length === 0) {
    const why = 'Not sent, as a call failed or had not ended. Answer in the light of that, or plan on. ';
    parts.push(said(misfits ? '' : why, { draft: value }));
  }
  return parts;
}

function listParts({ decision, steps, replans }: Outcome): Part[] {
  const done = new Set(steps.filter(({ status }) => status === 'succeeded').map(({ id }) => id));
  const listed = isObject(decision) && Array.isArray(decision.steps) ? decision.steps.filter(isObject) : [];
  const left = listed
    .filter(({ id }) => !done.has(String(id)))
    .map(({ id = null, tool = null, args = {} }) => ({ id, tool, args }));
  const parts: Part[] = [];
  if (steps.length > 0) {
    parts.push(words('These steps were run. A plan gets their outputs with outputOf(id).'));
    parts.push((maxChars) => sharedHistory(steps, replans, maxChars, maxChars));
  }
  if (left.length > 0) parts.push(said('These were planned, and are not done: ', { steps: left }));
  return parts;
}

function outcomeParts(outcome: Outcome, tools: ReadonlyMap<string, ToolSpec>): Part[] {
  const { decision, accepted, problems, misfits, steps, replans, undone, time } = outcome;
  const isScript = scriptOf(decision) !== undefined;
  const parts = isScript ? scriptParts(outcome, tools) : listParts(outcome);
  if (undone) parts.unshift((maxChars) => `${line(`Undone: ${undone.join()}`, maxChars - 1)}\n`);
  if (problems) {
    const title = 'That was refused, and none of it ran. Reply again in full, and fix this:\n';
    parts.push((maxChars) => title + lines(problems, maxChars - title.length));
  } else if (isScript && !accepted) parts.push(words('That plan was not run.'));
  if (misfits) parts.push(said('That answer was not sent. Give it again, and fix this: ', { problems: misfits }));
  const stops = replans.filter((replan) => !isFeedback(replan));
  for (const { trigger, stepId, message } of stops.slice(-2)) {
    const place = stepId === undefined ? '' : ` at ${line(stepId, 60)}`;
    parts.push(said(`Stopped${place} (${trigger}). `, { cause: message }));
  }
  parts.push(...remarks(outcome, isObject(decision) ? decision.question : undefined));
  if (stops.length > 0) parts.push(words('Plan what is left to do, avoiding that cause.'));
  if (steps.some(({ tool, status }) => status === 'succeeded' && tools.get(tool)?.effect !== 'read'))
    parts.push(words('A finished write is not made again, unless its second argument is {again: true}.'));
  if (time) parts.push(() => time);
  return parts;
}

const wayToSeeMore = 'To see what is omitted, return the part you need of a variable or of outputOf(id).\n';

/** A turn's messages, in at most `maxChars` together. Without a `reply`, `report` continues the message before it. */
export function turnText(
  outcome: Outcome,
  tools: ReadonlyMap<string, ToolSpec>,
  maxChars: number,
): { reply?: string; report: string } {
  const decided = replyOf(outcome.decision);
  const text = decided && excerpt(decided.text, Math.floor(maxChars / 3));
  const reply = decided?.tag ? `<${decided.tag}>${text}</${decided.tag}>` : text;
  const report = fit(outcomeParts(outcome, tools), maxChars - (reply?.length ?? 0) - wayToSeeMore.length);
  const whole = report.includes(' omitted]') ? report + wayToSeeMore : report;
  return reply ? { reply, report: whole || 'Go on.\n' } : { report: whole };
}
