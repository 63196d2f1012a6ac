import * as z from 'zod';
import type { Rule } from './check-options.js';

export { aBoolean, checkOptions, invalid, type Rule } from './check-options.js';

/** A rule that a zod schema decides. zod's own messages are not used, as they may quote the value. */
export const rule = (wanted: string, schema: z.ZodType): Rule => [wanted, (value) => schema.safeParse(value).success];

export const wholeNumber = (least: number): Rule => rule(`a whole number of ${least} or more`, z.int().min(least));
export const oneOf = (choices: readonly z.core.util.Literal[]): Rule =>
  rule(`one of ${choices.join(', ')}`, z.literal(choices));
export const orInfinity = ([wanted, holds]: Rule): Rule => [
  `${wanted}, or Infinity`,
  (value) => value === Infinity || holds(value),
];
export const aString = rule('a string', z.string());
export const aFunction: Rule = ['a function', (value) => typeof value === 'function'];
export const aSignal = rule('an AbortSignal', z.object({ aborted: z.boolean() }));
export const anObject = rule('an object', z.object({}));
export const anAmount = rule('a number of 0 or more', z.number().min(0));
export const isAmount = (value: unknown): value is number => anAmount[1](value);
/** For an option whose value is checked where it is used. */
export const checkedLater: Rule = ['', () => true];
