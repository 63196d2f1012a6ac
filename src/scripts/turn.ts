// What comes out of the engine. A script can tamper with the code that reports on it, so none of this is trusted.
import * as z from 'zod';
import type { Json } from '../../machines/json.js';
import { limits } from '../../machines/limits.js';
import { toJson } from '../tools/to-json.js';

const count = z.int().nonnegative();
const json = z.custom<Json>().optional();

const request = z.object({
  kind: z.enum(['call', 'sleep', 'derive', 'undo']),
  name: z.string().optional(),
  args: json,
  options: json,
  line: count.optional(),
});

const thrown = z.object({
  kind: z.literal('threw'),
  message: z.string(),
  line: count.optional(),
  op: count.optional(),
});

const ending = z.discriminatedUnion('kind', [
  thrown,
  z.object({ kind: z.enum(['finished', 'returned']), value: json }),
  z.object({ kind: z.literal('stuck') }),
  z.object({ kind: z.literal('limit'), message: z.string().max(1000) }),
]);

const miss = z.object({ tool: z.string(), key: z.string(), ranTo: count });

const turn = z.object({
  requests: z.array(request),
  misses: z.array(miss),
  logs: z.string(),
  /** The last line of the top-level statements that have run to their end. */
  ranTo: count,
  ending: ending.optional(),
  /** A failure that nothing awaits. */
  floating: thrown.optional(),
  /** In a rehearsal: how many branches were guessed so far, and whether a loop was left. */
  guesses: count.optional(),
  isCutShort: z.boolean().optional(),
});

/** Something that a script waits for. `name` is the tool of a call. `exceeded` says which limit its arguments passed. */
export type Request = z.infer<typeof request> & { exceeded?: string };
/** `op`: the number of the request whose failure this is. */
export type Thrown = z.infer<typeof thrown>;
/** `stuck`: it waits for something that cannot come. */
export type GuestEnding = z.infer<typeof ending>;
/** A field that a script read from a tool's output, and did not find. */
export type Miss = z.infer<typeof miss>;
/** What a script did between one result and its next wait. */
export type Turn = Omit<z.infer<typeof turn>, 'requests'> & { requests: Request[] };

export const emptyTurn = (ending?: GuestEnding): Turn => ({ requests: [], misses: [], logs: '', ranTo: 0, ending });

function bounded(given: Request): Request {
  const { json, exceeded } = toJson(given, { chars: limits.planChars, depth: limits.outputDepth });
  return exceeded ? { kind: given.kind, name: given.name, line: given.line, exceeded } : (json as Request);
}

/** Throws if the text is not what the untouched guest would have sent. */
export function readTurn(text: string): Turn {
  const { data } = turn.safeParse(JSON.parse(text));
  if (!data) throw new Error('it has changed the built-ins that it is run with');
  return { ...data, requests: data.requests.map(bounded) };
}
