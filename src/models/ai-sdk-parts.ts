// The AI SDK's results and stream parts, in specifications 2 to 4, as chunks.
import { isObject, type JsonObject } from '../../machines/json.js';
import { StreamError } from './failure.js';
import type { Chunk } from './transport.js';
import { outputWithThinking } from './usage.js';

type Count = number | undefined;

interface Finish {
  finishReason: string | { unified: string; raw?: string | undefined };
  usage?: {
    inputTokens?: Count | { total?: Count; cacheRead?: Count; cacheWrite?: Count };
    outputTokens?: Count | { total?: Count };
    totalTokens?: Count;
    cachedInputTokens?: Count;
  };
  providerMetadata?: unknown;
}

export interface Generated extends Finish {
  content: unknown[];
  structuredOutputText?: string | undefined;
  warnings?: unknown[];
}

export interface Streamed {
  stream: ReadableStream<unknown>;
  response?: { headers?: Record<string, string | undefined> | undefined } | undefined;
}

type Part =
  | { type: 'stream-start'; warnings?: unknown[] }
  | { type: 'text-start'; id: string; providerMetadata?: unknown }
  | { type: 'text-delta' | 'reasoning-delta'; id: string; delta: string }
  | ({ type: 'finish' } & Finish)
  | { type: 'error'; error: unknown };

const objectIn = (value: unknown): JsonObject => (isObject(value) ? value : {});

function tokensOf({ usage = {}, providerMetadata }: Finish): Chunk['usage'] {
  const { inputTokens: input, outputTokens: output, totalTokens, cachedInputTokens: cachedTokens } = usage;
  const outputTokens = typeof output === 'object' ? output.total : output;
  if (typeof input === 'object') {
    if (input.total === undefined && outputTokens === undefined) return undefined;
    return {
      inputTokens: input.total,
      outputTokens,
      cachedTokens: input.cacheRead,
      cacheWriteTokens: input.cacheWrite,
    };
  }
  const { anthropic, bedrock } = objectIn(providerMetadata);
  if (!anthropic && !bedrock) {
    return { inputTokens: input, outputTokens: outputWithThinking(input, outputTokens, totalTokens), cachedTokens };
  }
  // In specification 2, these two leave cache reads and writes out of the input.
  const written =
    objectIn(anthropic).cacheCreationInputTokens ?? objectIn(objectIn(bedrock).usage).cacheWriteInputTokens;
  const cacheWriteTokens = Number(written ?? 0);
  return {
    inputTokens: (input ?? 0) + (cachedTokens ?? 0) + cacheWriteTokens,
    outputTokens,
    cachedTokens,
    cacheWriteTokens,
  };
}

/** Nothing, if the server gave no reason: older providers finish a stream that broke off as `other` or `unknown`. */
function finishOf({ finishReason }: Finish): string | undefined {
  const { unified, raw } = typeof finishReason === 'object' ? finishReason : { unified: finishReason, raw: undefined };
  if (unified === 'other' || unified === 'unknown') return raw;
  return raw && unified !== 'stop' ? `${unified}: ${raw}` : unified;
}

/** OpenAI's models may think aloud in messages of their own, before their answer. */
const isCommentary = (providerMetadata: unknown) =>
  Object.values(objectIn(providerMetadata)).some((metadata) => objectIn(metadata).phase === 'commentary');

const warningsOf = (warnings: unknown[] = []) => warnings.map((warning) => JSON.stringify(warning));

export function generatedChunk(result: Generated): Chunk {
  const parts = result.content.map(objectIn).filter(({ providerMetadata }) => !isCommentary(providerMetadata));
  const textOf = (type: string) => parts.map((part) => (part.type === type ? part.text : '')).join('');
  return {
    text: result.structuredOutputText ?? textOf('text'),
    reasoning: textOf('reasoning'),
    usage: tokensOf(result),
    finish: finishOf(result) ?? 'stop',
    warnings: warningsOf(result.warnings),
  };
}

/** One chunk for every part, as each shows that the model is alive. */
export async function* streamedChunks({ stream, response }: Streamed): AsyncGenerator<Chunk> {
  const commentary = new Set<string>();
  let isUnread = response?.headers?.['content-type']?.startsWith('application/json');
  for await (const part of stream as ReadableStream<Part>) {
    if (part.type === 'text-delta') isUnread = false;
    if (part.type === 'error') throw new StreamError(part.error);
    if (part.type === 'text-start' && isCommentary(part.providerMetadata)) commentary.add(part.id);
    if (part.type === 'stream-start') yield { warnings: warningsOf(part.warnings) };
    else if (part.type === 'finish') yield { finish: finishOf(part), usage: tokensOf(part) };
    else if (part.type === 'text-delta' && !commentary.has(part.id)) yield { text: part.delta };
    else if (part.type === 'text-delta' || part.type === 'reasoning-delta') yield { reasoning: part.delta };
    else yield {};
  }
  // A provider finds no events in the one JSON body of a gateway that does not stream.
  if (isUnread) throw new StreamError({ code: 501, message: 'the server does not stream' });
}
