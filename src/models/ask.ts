import type { JsonObject } from '../../machines/json.js';
import type { ModelUsage } from '../../machines/run/events.js';
import { checkOptions, invalid, isAmount, wholeNumber } from '../option-rules.js';
import type { Model, ModelReply } from './model.js';
import { line } from './preview.js';
import { type AskContext, AskError } from './roles.js';

export interface PromptOptions {
  /**
   * The cap on all that a prompt says of the run so far: steps, outputs, errors, earlier plans and answers. The goal,
   * instructions and tools are always sent whole. Default: 120,000 characters, about 30,000 tokens.
   */
  maxHistoryChars?: number;
}

interface Question {
  system: string;
  /** The start of the prompt, which is never shortened. */
  opening: string;
  /** The rest, in at most `maxChars`. */
  history(maxChars: number): string;
  schema: JsonObject;
}

const historyChars = { usual: 120_000, least: 2000 };
/** The room to ask for after a cut-off reply whose length is not known, as when another process saw it. */
const ampleOutputTokens = 16_384;

/** What calls have shown of a model, shared by the roles that it plays. */
interface Lessons {
  /** The shortest prompt that did not fit, in characters. */
  overflowedAt: number;
  /** The length of the last reply that was cut off, in tokens. */
  truncatedAt?: number;
  warned: Set<string>;
}

const lessons = new WeakMap<Model, Lessons>();

const estimateTokens = (text: string) => Math.ceil(new TextEncoder().encode(text).length / 4);

async function usageOf(model: Model, prompt: string, reply: ModelReply): Promise<ModelUsage> {
  // Some servers send zeros when they do not count.
  const counted = (count: unknown) => (isAmount(count) && count > 0 ? count : undefined);
  const input = counted(reply.usage?.inputTokens);
  const output = counted(reply.usage?.outputTokens) ?? (input && reply.text === '' ? 0 : undefined);
  const cached = input && counted(reply.usage?.cachedTokens);
  const tokens = {
    inputTokens: input ?? estimateTokens(prompt),
    outputTokens: output ?? estimateTokens(reply.text),
    ...(cached && { cachedTokens: Math.min(cached, input) }),
  };
  const usd = await model.cost?.(tokens);
  return { ...tokens, ...(isAmount(usd) && { usd }), ...((!input || output === undefined) && { estimated: true }) };
}

/** No tokenizer averages eight characters a token, and no context is under 1,000 tokens. */
function cutWarnings(model: Model, prompt: string, { inputTokens }: ModelUsage): string[] {
  if (inputTokens < 1000 || inputTokens * 8 > prompt.length) return [];
  return [
    `${model.name} read ${inputTokens} tokens of a prompt of about ${estimateTokens(prompt)}, so the server probably cut it. ` +
      'Raise its context length (for Ollama, set OLLAMA_CONTEXT_LENGTH or num_ctx), or lower maxHistoryChars.',
  ];
}

function raisedCap(model: Model, known: Lessons, tokensLeft: number): number {
  const last = Math.max(known.truncatedAt ?? 0, model.maxOutputTokens ?? 0);
  const cap = Math.floor(Math.min(last * 2 || ampleOutputTokens, tokensLeft));
  if (cap > last) return cap;
  const problem = `The reply of ${model.name} was cut off, and the tokens budget has no room for a longer one.`;
  throw new AskError('blocked', `${problem} Raise budget.tokens.`);
}

/** Checks what a role was given, and returns its way to make one model call and account for it. */
export function asker(owner: string, model: Model, options: PromptOptions) {
  if (typeof model?.generate !== 'function' || typeof model.name !== 'string') {
    const makers = 'openaiModel({ model }) from "planchart/openai", or aiSdkModel(model) from "planchart/ai-sdk"';
    throw invalid(owner, `the model must have a name and a generate function. Make one with ${makers}.`);
  }
  checkOptions(owner, options, { maxHistoryChars: wholeNumber(historyChars.least) });
  const known = lessons.get(model) ?? { overflowedAt: Number.POSITIVE_INFINITY, warned: new Set() };
  lessons.set(model, known);

  function historyOf({ system, opening, history }: Question, isRetry: boolean): string {
    const within = (maxChars: number) => history(Math.floor(Math.max(historyChars.least, maxChars)));
    const fits = (known.overflowedAt - system.length - opening.length) / 2;
    const usual = within(Math.min(options.maxHistoryChars ?? historyChars.usual, fits));
    return isRetry ? within(usual.length / 4) : usual;
  }

  function warn(warning: string) {
    const kind = warning.replace(/\d+/g, '');
    if (!known.warned.has(kind)) console.warn(`planchart: ${line(warning, 1000)}`);
    known.warned.add(kind);
  }

  return async (question: Question, context: AskContext): Promise<string> => {
    const { system, schema } = question;
    const { signal, lastFailure, tokensLeft = Number.POSITIVE_INFINITY } = context;
    const history = historyOf(question, lastFailure === 'overflow');
    const prompt = question.opening + history;
    const sent = `${system}\n\n${prompt}`;
    const exchange = { model: model.name, ...(model.provider && { provider: model.provider }), prompt: sent };

    let reply: ModelReply;
    try {
      const isRaised = lastFailure === 'truncated';
      const cap = isRaised ? raisedCap(model, known, tokensLeft - estimateTokens(sent)) : model.maxOutputTokens;
      reply = await model.generate({ system, prompt, schema, signal, ...(cap && { maxOutputTokens: cap }) });
      if (typeof reply?.text !== 'string') throw new TypeError(`generate() of ${model.name} must return { text }.`);
    } catch (error) {
      context.reportUsage({ inputTokens: 0, outputTokens: 0 });
      context.reportExchange?.(exchange);
      if (!(error instanceof AskError) || error.kind !== 'overflow') throw error;
      // A raised cap takes room from the prompt, so that overflow says nothing of later prompts.
      if (lastFailure !== 'truncated') known.overflowedAt = Math.min(known.overflowedAt, sent.length);
      if (history.length > historyChars.least && lastFailure !== 'overflow') throw error;
      const wayOut = 'Give the model a larger context, or the agent fewer tools or a shorter goal.';
      throw new AskError('blocked', `The prompt is too long for the model. ${wayOut} ${error.message}`);
    }

    const usage = await usageOf(model, sent, reply);
    const warnings = [...(reply.warnings ?? []), ...cutWarnings(model, sent, usage)];
    warnings.forEach(warn);
    context.reportUsage(usage);
    context.reportExchange?.({ ...exchange, reply: reply.text, ...(warnings.length > 0 && { warnings }) });
    if (reply.stop === 'refused') {
      throw new AskError('refused', `${model.name} refused: ${line(reply.text, 1000) || 'it gave no reason.'}`);
    }
    if (reply.stop === 'truncated') {
      if (!usage.estimated) known.truncatedAt = usage.outputTokens;
      const problem = `The reply of ${model.name} was cut off (truncated) after ${usage.outputTokens} tokens.`;
      throw new AskError('truncated', `${problem} Raise maxOutputTokens, or the server's context length.`);
    }
    return reply.text;
  };
}

/** For the roles that have no repair: their nonsense is tried again as it was. */
export const nonsense = (model: Model, problems: string[]): AskError =>
  new AskError('transient', `The reply of ${model.name} could not be read. ${line(problems.join(' '), 1000)}`);
