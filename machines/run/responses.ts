import { isObject } from '../json.js';
import { clip, listed } from '../text.js';
import type { RunRequest, RunResponse } from './events.js';

const fitting: Record<RunRequest['kind'], RunResponse['type'][]> = {
  approval: ['approve', 'edit', 'reject'],
  doubt: ['happened', 'not-happened'],
  question: ['answer'],
  blocked: [],
};

const fields: Partial<Record<RunResponse['type'], string>> = {
  edit: 'plan',
  reject: 'feedback',
  happened: 'output',
  answer: 'text',
};

/** Why a response does not fit a request, if it does not. */
export function responseProblem({ kind }: RunRequest, response: unknown): string | undefined {
  if (kind === 'blocked') return 'a blocked request takes no response: fix the cause, then resume the run';
  const type = isObject(response) ? fitting[kind].find((candidate) => candidate === response.type) : undefined;
  if (!type || !isObject(response)) return `the response to this ${kind} needs a type of: ${listed(fitting[kind])}`;
  // A field that was ignored could turn "approve, but with this plan" into a plain approval.
  const stray = Object.keys(response).find((key) => key !== 'type' && key !== fields[type]);
  if (stray !== undefined) return `"${type}" takes ${fields[type] ?? 'no other field'}, not "${clip(stray)}"`;
  if (type === 'edit' && !isObject(response.plan)) return '"edit" needs the edited plan in "plan"';
  if (type === 'answer' && typeof response.text !== 'string') return '"answer" needs a string in "text"';
  if (type === 'reject' && typeof (response.feedback ?? '') !== 'string') return '"feedback" must be a string';
  return undefined;
}
