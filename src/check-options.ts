// Apart from option-rules.ts, so that opening a store to read it does not load zod.
import { PlanchartError } from '../machines/errors.js';
import { getOwn, isObject } from '../machines/json.js';

/** What an option must be, in words and as a test. */
export type Rule = readonly [wanted: string, holds: (value: unknown) => boolean];

export const aBoolean: Rule = ['true or false', (value) => typeof value === 'boolean'];

export const invalid = (owner: string, problem: string) =>
  new PlanchartError('invalid-options', `${owner}: ${problem}`);

/** Refuses unknown and ill-typed options. It never quotes a value, which may be a key. */
export function checkOptions<Options>(owner: string, options: Options, rules: Record<keyof Options, Rule>): void {
  const names = Object.keys(rules).join(', ');
  if (!isObject(options)) throw invalid(owner, `the options must be an object. They are: ${names}.`);
  for (const [name, value] of Object.entries(options)) {
    const rule = getOwn<Rule>(rules, name);
    if (!rule) throw invalid(owner, `there is no option "${name}". The options are: ${names}.`);
    if (value !== undefined && !rule[1](value)) throw invalid(owner, `"${name}" must be ${rule[0]}.`);
  }
}
