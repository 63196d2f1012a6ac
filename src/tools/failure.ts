// What was thrown, as JSON for the journal and the planner.
import { isObject, type Json, type JsonObject, mapValues } from '../../machines/json.js';
import type { Failure } from '../../machines/run/events.js';
import { redact } from './redact.js';
import { readBody } from './response-body.js';
import { at, statusOf } from './thrown.js';
import { toJson } from './to-json.js';

const failureChars = 32_000;
/** Of those, what a body that is kept beside the error may take. */
const bodyChars = 16_000;
const depth = 12;
/** Fields that describe the request or the process, not what went wrong. */
const dropped = /^(stack|config|request|req|_?options|_?headers?|(raw|request|response)Headers)$/;

function prune(json: Json): Json {
  if (Array.isArray(json)) return json.map(prune);
  if (!isObject(json)) return json;
  return mapValues(Object.fromEntries(Object.entries(json).filter(([key]) => !dropped.test(key))), prune);
}

const copy = (value: unknown, chars: number): Json => redact(prune(toJson(value, { chars, depth }).json));

/** The body of a response, and the path from the error to that response. */
interface Body {
  path: string[];
  content: unknown;
}

/** Puts `fields` in place of what is at `path`. */
function graft(json: Json | undefined, [key, ...rest]: string[], fields: JsonObject): JsonObject {
  if (key === undefined) return fields;
  const parent = isObject(json) ? json : {};
  return { ...parent, [key]: graft(parent[key], rest, fields) };
}

function withBody(error: unknown, { path, content }: Body): Json {
  const response = at(error, ...path);
  const about = copy({ status: statusOf(response), url: at(response, 'url') || undefined }, 2000) as JsonObject;
  const rest = copy(error, failureChars - bodyChars - 2000);
  return graft(rest, path, { ...about, body: redact(toJson(content, { chars: bodyChars, depth }).json) });
}

/** A status, with the body's own words if it has any: people are often shown only the message. */
function statusLine(status: number, body: Json | undefined): string {
  const said = [at(body, 'message'), at(body, 'error', 'message'), at(body, 'detail'), at(body, 'error'), body]
    .map((words) => (typeof words === 'string' ? words.trim() : ''))
    .find((words) => words !== '' && words.length <= 300 && !/^[<[]|\n/.test(words));
  return said ? `HTTP ${status}: ${said}` : `HTTP ${status}`;
}

function describe(error: unknown, body: Body | undefined): Failure {
  const json = body ? withBody(error, body) : copy(error, failureChars);
  if (!isObject(json)) {
    if (json === null || json === '') return { message: 'Failed without giving a reason' };
    return { message: typeof json === 'string' ? json : JSON.stringify(json) };
  }
  const { message, name, code, ...details } = json;
  const status = statusOf(error);
  if (details.status === status) delete details.status;
  if (typeof message === 'object' && message !== null) details.message = message;
  const named = typeof name === 'string' && name !== 'Error';
  const fallback = () =>
    status ? statusLine(status, details.body) : named ? name : JSON.stringify(json).slice(0, 200);
  return {
    message: typeof message === 'string' && message !== '' ? message : fallback(),
    ...(named && { name }),
    ...(status !== undefined && { status }),
    ...((typeof code === 'string' || typeof code === 'number') && { code: String(code) }),
    ...(Object.keys(details).length > 0 && { details }),
  };
}

/** What was thrown, as bounded JSON for the journal and the planner, without its stack, request or credentials. */
export function failureOf(error: unknown): Failure {
  // Node's own responses are streams, which are not copied; clients built on them, such as got, hang the body there.
  const content = typeof at(error, 'response', 'pipe') === 'function' ? at(error, 'response', 'body') : undefined;
  return describe(error, content === undefined ? undefined : { path: ['response'], content });
}

const responsePaths = [[], ['response'], ['cause'], ['cause', 'response']];

/** `failureOf`, with the body of an unread `Response` that was thrown, or that the error holds. Never rejects. */
export async function readFailure(error: unknown): Promise<Failure> {
  const path = responsePaths.find((path) => at(error, ...path, 'bodyUsed') === false);
  return path ? describe(error, { path, content: await readBody(at(error, ...path, 'body')) }) : failureOf(error);
}
