import { isObject, type JsonObject } from '../json.js';
import type { Call } from '../plan/plan.js';
import { clip, counted, listed } from '../text.js';
import type { RunRequest, RunResponse } from './events.js';

const fitting: Record<RunRequest['kind'], RunResponse['type'][]> = {
  approval: ['approve', 'edit', 'reject'],
  doubt: ['happened', 'not-happened'],
  question: ['answer'],
  blocked: [],
  result: ['result', 'error'],
  halted: ['continue', 'keep', 'undo'],
};

const fields: Partial<Record<RunResponse['type'], string[]>> = {
  approve: ['skip', 'includePending'],
  edit: ['plan'],
  reject: ['feedback'],
  happened: ['output'],
  answer: ['text'],
  result: ['output'],
  error: ['message'],
  continue: ['feedback'],
};

function approvalProblem(calls: Call[], { skip = [], includePending = false }: JsonObject): string | undefined {
  if (typeof includePending !== 'boolean') return '"includePending" must be true or false';
  const skipped = Array.isArray(skip)
    ? skip.map((index) => (typeof index === 'number' ? calls[index] : undefined))
    : [undefined];
  if (!skipped.every(Boolean))
    return `"skip" must be a list of indexes of its ${counted(calls.length, 'call')}, from 0`;
  const isUndo = skipped.some((call) => call?.undo);
  return isUndo ? 'an undo cannot be skipped, as the plan counts on it: edit the plan, or reject it' : undefined;
}

/** Why a response does not fit a request, if it does not. */
export function responseProblem(request: RunRequest, response: unknown): string | undefined {
  const { kind } = request;
  if (kind === 'blocked') return 'a blocked request takes no response: fix the cause, then resume the run';
  const type = isObject(response) ? fitting[kind].find((candidate) => candidate === response.type) : undefined;
  if (!type || !isObject(response)) return `the response to this ${kind} needs a type of: ${listed(fitting[kind])}`;
  // A field that was ignored could turn "approve, but with this plan" into a plain approval.
  const stray = Object.keys(response).find((key) => key !== 'type' && !fields[type]?.includes(key));
  if (stray !== undefined)
    return `"${type}" takes ${fields[type]?.join(' and ') ?? 'no other field'}, not "${clip(stray)}"`;
  if (type === 'edit' && !isObject(response.plan)) return '"edit" needs the edited plan in "plan"';
  if (type === 'error' && typeof response.message !== 'string') return '"error" needs a string in "message"';
  if (type === 'answer' && typeof response.text !== 'string') return '"answer" needs a string in "text"';
  if (typeof (response.feedback ?? '') !== 'string') return '"feedback" must be a string';
  return request.kind === 'approval' ? approvalProblem(request.calls, response) : undefined;
}
