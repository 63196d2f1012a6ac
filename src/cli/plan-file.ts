import { isObject, type Json } from '../../machines/json.js';
import type { Plan } from '../../machines/plan/plan.js';
import { parseDecision } from '../../machines/plan/schema.js';
import { readJsonFile, readTextFile } from '../tools/json-file.js';
import { misuse } from './lifetime.js';

export const badPlan = (file: string, problems: string) => misuse(`${file} is not a valid plan. ${problems}`);

function contentOf(file: string): Json {
  if (!/\.[cm]?[jt]s$/i.test(file)) return readJsonFile(file);
  const script = readTextFile(file).replaceAll('\r\n', '\n');
  if (!script.trim()) throw badPlan(file, 'It is empty.');
  // No script begins like this, and what `--dry-run > job.js` leaves does.
  return /^\s*\{\s*"\w+":/.test(script) ? readJsonFile(file) : { script };
}

/** Reads a script, a plan as JSON, or what `--dry-run --json` printed. */
export function readPlan(file: string): Plan {
  const json = contentOf(file);
  const parsed = parseDecision(isObject(json) && !json.steps && json.plan ? json.plan : json);
  if ('problems' in parsed) throw badPlan(file, parsed.problems.join(' '));
  if ('steps' in parsed.decision || 'script' in parsed.decision) return parsed.decision;
  throw badPlan(file, 'It has no "steps" and no "script".');
}

/** With no model to sum a run up, its answer is the output of the plan's last step. */
export function concluded(plan: Plan, canPlan: boolean): Plan {
  if (!plan.steps) return plan;
  const last = plan.steps.at(-1);
  return canPlan || plan.answer !== undefined || !last ? plan : { ...plan, answer: { $from: last.id } };
}
