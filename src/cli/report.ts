// What a person is told of a request, and of how a run stands. Nothing that is to be approved is cut short.
import type { Json } from '../../machines/json.js';
import type { Plan, Scope } from '../../machines/plan/plan.js';
import type { Usage } from '../../machines/run/budget.js';
import type { RunRequest } from '../../machines/run/events.js';
import type { RunResult } from '../../machines/run/result.js';
import { counted } from '../../machines/text.js';
import { commandLine } from './database.js';
import type { StoreFlags } from './flags.js';
import { safeJson, safeLine } from './output.js';

/** A message of the library's, naming flags in place of its options. */
export const inFlagTerms = (message: string): string =>
  message
    .replace('openaiModel: ', '')
    .replaceAll('"baseURL"', '--base-url')
    .replaceAll('"apiKey"', '--api-key-env')
    .replace('Check the API key.', 'Check the API key; a server at --base-url is sent only the one in --api-key-env.');

export const dollars = (usd: number): string => `$${usd.toFixed(usd > 0 && usd < 1 ? 4 : 2)}`;

export function costOf({ toolCalls, modelCalls, inputTokens, outputTokens, usd, estimated }: Usage): string[] {
  const tokens = inputTokens + outputTokens;
  return [
    ...(usd === undefined ? [] : [dollars(usd)]),
    counted(toolCalls, 'tool call'),
    counted(modelCalls, 'model call'),
    ...(tokens ? [`${estimated ? 'about ' : ''}${tokens.toLocaleString('en-US')} tokens`] : []),
  ];
}

function block(value: Json): string {
  const short = safeJson(value);
  return (short.length <= 100 ? short : safeJson(value, 2)).replace(/^/gm, '      ');
}

/** Every step that a plan would run, with its final input where that is known. */
export function describeScope(scope: Scope, plan?: Plan): string[] {
  const written = new Map(plan?.steps.map(({ id, args }) => [id, args]));
  const lines = scope.steps.flatMap(({ id, tool, effect, risk, description, input, reuses }) => {
    const head = `  ${safeLine(`${id}  ${tool}  (${effect}, ${risk} risk)${description ? `  ${description}` : ''}`)}`;
    if (reuses) return [head, `      Not called again: it reuses the output of ${reuses}.`];
    if (input !== undefined) return [head, block(input)];
    const later = `      Filled in as the run goes${risk === 'high' ? ', and shown for approval then' : ''}:`;
    return [head, later, block(written.get(id) ?? {})];
  });
  if (scope.undo.length) lines.unshift(`  First undoes: ${safeLine(scope.undo.join(', '))}`);
  if (scope.files.length) lines.push(`  Files: ${safeLine(scope.files.join(', '))}`);
  return lines;
}

export function describeRequest(request: RunRequest): string {
  const { kind, message, stepId, tool, input } = request;
  const lines = request.kind === 'approval' && request.scope ? describeScope(request.scope, request.plan) : [];
  if (!lines.length && kind !== 'blocked' && input !== undefined) {
    lines.push(`  ${safeLine(`${stepId}  ${tool}`)}`, block(input));
  }
  const asked = safeLine(kind === 'blocked' ? inFlagTerms(message) : message);
  return [...lines, ...(lines.length ? [''] : []), asked].join('\n');
}

/** `repeated`: the words of flags that the run does not remember, and that its next command needs again. */
type OfferFlags = StoreFlags & { repeated?: string[] | undefined };

const offer = (flags: OfferFlags, ...words: string[]) => `  ${commandLine(flags, ...words, ...(flags.repeated ?? []))}`;

/** The commands that answer a request. They name it, so that one sent twice cannot answer the next. */
function commandsFor(flags: OfferFlags, runId: string, { id, kind }: RunRequest): string[] {
  const line = (verb: string, rest = '') => offer(flags, verb, runId, id) + rest;
  if (kind === 'approval') return [line('approve'), line('reject', '   # aborts; with --feedback "...", replans')];
  if (kind === 'doubt') return [line('settle', ' --happened'), line('settle', ' --not-happened')];
  if (kind === 'question') return [line('answer', ' "your answer"')];
  return ['Fix the cause, then:', offer(flags, 'resume', runId)];
}

/** What a run has left in place, and what it needs. `shown`: a request that the person has just been shown. */
export function whatIsLeft(run: RunResult, flags: OfferFlags, shown?: string): string[] {
  const lines = run.outstanding.flatMap(({ stepId, tool, input, certain }) => [
    safeLine(`${certain ? 'Left' : 'Maybe left'} in place: ${stepId} (${tool})`),
    block(input),
  ]);
  if (run.status === 'paused') lines.push('To carry it on:', offer(flags, 'resume', run.id));
  for (const request of run.status === 'waiting' ? run.requests : []) {
    if (request.id !== shown) lines.push('', describeRequest(request));
    lines.push(...commandsFor(flags, run.id, request));
  }
  return lines;
}

export function headline({ id, status, reason, usage }: RunResult): string {
  const how = reason ? `aborted (${reason.code})` : `is ${status}`;
  const why = reason ? `\n${safeLine(reason.message)}` : '';
  return `Run ${safeLine(id)} ${how}: ${costOf(usage).join(', ')}.${why}`;
}
