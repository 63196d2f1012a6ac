import { PlanchartError } from '../machines/errors.js';
import { getOwn, isObject } from '../machines/json.js';

/** What an option must be, in words and as a test. */
export type Rule = readonly [wanted: string, holds: (value: unknown) => boolean];

export const wholeNumber = (least: number): Rule => [
  `a whole number of ${least} or more`,
  (value) => Number.isInteger(value) && Number(value) >= least,
];
export const oneOf = (choices: readonly unknown[]): Rule => [
  `one of ${choices.join(', ')}`,
  (value) => choices.includes(value),
];
export const orInfinity = ([wanted, holds]: Rule): Rule => [
  `${wanted}, or Infinity`,
  (value) => value === Infinity || holds(value),
];
export const aBoolean: Rule = ['true or false', (value) => typeof value === 'boolean'];
export const aString: Rule = ['a string', (value) => typeof value === 'string'];
export const aFunction: Rule = ['a function', (value) => typeof value === 'function'];
export const aSignal: Rule = ['an AbortSignal', (value) => typeof (value as AbortSignal | null)?.aborted === 'boolean'];
export const anObject: Rule = ['an object', isObject];
export const isAmount = (value: unknown): value is number => Number.isFinite(value) && Number(value) >= 0;
export const anAmount: Rule = ['a number of 0 or more', isAmount];
/** For an option whose value is checked where it is used. */
export const checkedLater: Rule = ['', () => true];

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
