// How each piece of work may end, by the name that scenarios and paths give it. The first of each is the happy one.
import type { Json } from '../../../machines/json.js';
import type { AskResult, Fault, Finding, Outcome, Outstanding } from '../../../machines/run/events.js';

export const output = { n: 1 };
const error = { message: 'The call failed.' };

const faults = {
  'is busy': { kind: 'refused', transient: true, error },
  refuses: { kind: 'refused', error },
  'is lost': { kind: 'lost', error },
  throws: { kind: 'threw', error },
} satisfies Record<string, Fault>;

export const objection = 'The output is odd.';

export const calls = {
  returns: { kind: 'returned', output },
  'returns something odd': { kind: 'returned', output, objection },
  'asks for a replan': { kind: 'returned', output, replan: 'Things have changed.' },
  ...faults,
  // A 4xx, which may have come after the effect.
  'is declined': { kind: 'reported', error },
  'is rate-limited': { kind: 'reported', transient: true, error },
} satisfies Record<string, Outcome>;

export const looks = {
  'finds it': { kind: 'returned', output },
  'finds nothing': { kind: 'absent' },
  'finds nothing yet': { kind: 'early' },
  'is unreachable': { kind: 'unreachable', error },
  'cannot tell': { kind: 'unsure' },
} satisfies Record<string, Finding>;

export const undos = { succeeds: undefined, ...faults };

export const modelFailures = {
  'is down': { failure: { kind: 'transient', message: 'The model is down.' } },
  'is cut off': { failure: { kind: 'truncated', message: 'The reply was cut off.' } },
  'has no key': { failure: { kind: 'blocked', message: 'The key is wrong.' } },
  declines: { failure: { kind: 'refused', message: 'The model declined.' } },
} satisfies Record<string, AskResult>;

export const verdicts = { agrees: { verdict: true }, dissents: { verdict: 'That is not it.' } } as const;

export const derivations = (derived: Json[] = [1]) => ({
  'finds the value': { derived },
  'finds no value': { missing: 'It is not there.' },
});

/** How long a suspended call waits for its result, and an inner run's planner asks to be left alone. */
export const waitMs = 5;

/** What every reply of a model costs. */
export const usage = { inputTokens: 1, outputTokens: 1, usd: 1 };

/** What an inner run that succeeds leaves in place. */
export const innerEffect: Outstanding = { stepId: 'w', tool: 'write', input: {}, certain: true };

export const namesOf = <Table extends object>(table: Table) => Object.keys(table) as (keyof Table)[];
