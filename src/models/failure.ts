import { isObject, type JsonObject } from '../../machines/json.js';
import { classify } from '../tools/faults.js';
import { line } from './preview.js';
import { AskError } from './roles.js';

/** A run that would have to wait longer is handed to a person instead. */
const maxWaitMs = 60_000;

const billingCodes = /^(insufficient_quota|credit_balance_exhausted|billing_\w+|\w*(usage|spend)_limit_exceeded)$/;
const overflowCodes = /^(context_length_exceeded|exceed_context_size_error|string_above_max_length)$/;
/** Most servers give an overflow no code of its own. */
const overflowWords =
  /context (length|window|size)|(prompt|input) is too long|input token count|maximum prompt length/i;
const refusalCodes = /^(content_filter|content_policy_violation|invalid_prompt)$/;
/** Keys of well-known shapes, also half masked, as servers echo them. */
const keyShapes = /\b(?:(?:sk|xai|gsk|pplx|nvapi|csk)[-_]|AIza|hf_)[\w*.-]{8,}/g;

const advice: Record<number, string> = {
  401: 'Check the API key.',
  403: 'Check that the API key may use this model.',
  404: "Check the model's name, and the server's URL (most end in /v1).",
};

/** What a server said when a call failed. */
export interface Complaint {
  status: number | undefined;
  /** Its `code` and `type`. */
  codes: string[];
  /** Its message, and the parameter that it blames. */
  words: string;
  retryAfterMs?: number | undefined;
  /** The connection failed or timed out. */
  lost?: boolean;
}

/** Servers nest their error under `error`, or do not, or put it in a list. */
function detailOf(body: unknown): JsonObject {
  const first: unknown = Array.isArray(body) ? body[0] : body;
  if (!isObject(first)) return typeof first === 'string' ? { message: first } : {};
  return first.error ? detailOf(first.error) : first;
}

function rootMessage(error: unknown): string {
  let root = error;
  for (let depth = 0; depth < 8 && root instanceof Error && root.cause instanceof Error; depth++) root = root.cause;
  // A refused connection to a name with two addresses is an AggregateError with no message.
  return root instanceof Error ? root.message || String(Reflect.get(root, 'code') ?? root.name) : String(root);
}

/** Reads what a client threw, and the parsed `body` of the response if there was one. */
export function complaintOf(error: unknown, body: unknown): Complaint {
  const fault = classify(error, Date.now());
  const detail = detailOf(body);
  const said = detail.message ?? detail.detail;
  const message = typeof said === 'string' ? said : said ? JSON.stringify(said) : rootMessage(error);
  return {
    // Gateways answer 200 and give the real status as the code.
    status: fault.error.status ?? (typeof detail.code === 'number' ? detail.code : undefined),
    codes: [...new Set([detail.code, detail.type].filter((code) => typeof code === 'string'))],
    words: typeof detail.param === 'string' && detail.param ? `${message} (${detail.param})` : message,
    retryAfterMs: fault.retryAfterMs,
    lost: fault.kind === 'lost',
  };
}

export const isOverflow = ({ status, codes, words }: Complaint): boolean =>
  status === 413 || codes.some((code) => overflowCodes.test(code)) || (status === 400 && overflowWords.test(words));

export function redact(text: string, secrets: string[] = []): string {
  const known = secrets.toSorted((a, b) => b.length - a.length);
  return known.reduce((rest, secret) => rest.replaceAll(secret, '[redacted]'), text).replace(keyShapes, '[redacted]');
}

/** Decides what follows from a complaint by its status and code; only an overflow is also known by its words. */
export function askErrorOf(who: string, complaint: Complaint, secrets: string[] = []): AskError {
  const { status, codes, words, retryAfterMs, lost } = complaint;
  const what = status ? `answered ${[status, ...codes].join(' ')}` : lost ? 'could not be reached' : 'failed';
  const message = line(redact(`${who} ${what}: ${words}`, secrets), 1000).replace(/(?<![.!?])$/, '.');
  if (status === 402 || codes.some((code) => billingCodes.test(code))) {
    return new AskError('blocked', `${message} Add credit or raise the account's limit.`);
  }
  if (isOverflow(complaint)) return new AskError('overflow', message);
  if (codes.some((code) => refusalCodes.test(code))) return new AskError('refused', message);
  if (!(status ? [408, 409, 429].includes(status) || status >= 500 : lost)) {
    return new AskError('blocked', `${message} ${advice[status ?? 0] ?? ''}`.trim());
  }
  if (retryAfterMs !== undefined && retryAfterMs > maxWaitMs) {
    return new AskError('blocked', `${message} It asks for a wait of ${Math.ceil(retryAfterMs / 1000)} s.`);
  }
  return new AskError('transient', message, retryAfterMs === undefined ? {} : { retryAfterMs });
}
