// The AI SDK's UI message stream, which `useChat` reads.
import { type ErrorCode, PlanchartError } from '../../machines/errors.js';
import { isObject } from '../../machines/json.js';
import type { RunRequest, RunResponse } from '../../machines/run/events.js';
import type { StreamPart, StreamResult, StreamStep } from '../../machines/run/parts.js';
import { aFunction, checkOptions, invalid, oneOf } from '../option-rules.js';

/** The data parts of a run's message, for `UIMessage<unknown, RunDataParts>`. */
export type RunDataParts = {
  step: StreamStep;
  /** `response`: the type of the one that closed it. */
  request: RunRequest & { open: boolean; response?: RunResponse['type'] };
  result: Pick<StreamResult<unknown>, 'id' | 'status' | 'answer' | 'reason' | 'outstanding'>;
  /** Before AI SDK 7 only: the text before this part is not the answer. */
  reset: null;
};

type DataChunk = {
  [Name in keyof RunDataParts]: { type: `data-${Name}`; id?: string; data: RunDataParts[Name] };
}[keyof RunDataParts];

export type UIChunk =
  | DataChunk
  | { type: 'start'; messageId: string }
  | { type: 'text-start'; id: string }
  | { type: 'text-delta'; id: string; delta: string }
  | { type: 'text-end'; id: string }
  | { type: 'error'; errorText: string }
  | { type: 'start-step' }
  | { type: 'reset-step' }
  | { type: 'finish-step' }
  | { type: 'finish' };

export interface UIStreamOptions {
  /** What the browser is told of an error. Default: the message if the request was at fault; other errors are only logged. */
  onError?(error: unknown): string;
  /** The AI SDK's major version in the page. Only 7 and later can take text back. Default: 7. */
  sdkVersion?: 5 | 6 | 7;
}

const requestErrors: ErrorCode[] = ['invalid-response', 'stale-request', 'run-busy', 'run-exists', 'run-not-found'];

function errorText(error: unknown): string {
  if (error instanceof PlanchartError && requestErrors.includes(error.code)) return error.message;
  console.error(error);
  return 'Something went wrong on the server.';
}

/** A data part replaces an earlier one with its id, so a run that is streamed again brings its message up to date. */
function dataChunk(part: Exclude<StreamPart<unknown>, { type: 'start' | 'text' | 'reset' }>): DataChunk {
  if (part.type === 'step') return { type: 'data-step', id: part.step.id, data: part.step };
  if (part.type === 'result') {
    const { id, status, answer, reason, outstanding } = part.result;
    return { type: 'data-result', id, data: { id, status, answer, reason, outstanding } };
  }
  const state = part.type === 'request' ? { open: true } : { open: false, response: part.response };
  return { type: 'data-request', id: part.request.id, data: { ...part.request, ...state } };
}

async function* chunksOf(parts: AsyncIterable<StreamPart<unknown>>, options: UIStreamOptions): AsyncGenerator<UIChunk> {
  const { onError = errorText, sdkVersion = 7 } = options;
  const id = 'answer';
  let isWriting = false;

  // The text is a step of its own, which is the unit that the AI SDK can take back.
  function* endText(isReset: boolean): Generator<UIChunk> {
    if (!isWriting) return;
    isWriting = false;
    yield { type: 'text-end', id };
    if (isReset) yield sdkVersion < 7 ? { type: 'data-reset', data: null } : { type: 'reset-step' };
    yield { type: 'finish-step' };
  }

  try {
    for await (const part of parts) {
      if (part.type === 'start') yield { type: 'start', messageId: part.id };
      else if (part.type === 'reset') yield* endText(true);
      else if (part.type === 'text') {
        if (!isWriting) yield* [{ type: 'start-step' }, { type: 'text-start', id }] as const;
        isWriting = true;
        yield { type: 'text-delta', id, delta: part.text };
      } else {
        if (part.type === 'result') yield* endText(false);
        yield dataChunk(part);
      }
    }
    yield { type: 'finish' };
  } catch (error) {
    yield* endText(true);
    yield { type: 'error', errorText: onError(error) };
  }
}

/** The parts of `agent.stream` as the chunks of one assistant message, whose id is the run's. */
export function toUIMessageStream(
  parts: AsyncIterable<StreamPart<unknown>>,
  options: UIStreamOptions = {},
): ReadableStream<UIChunk> {
  if (!isObject(parts) || !(Symbol.asyncIterator in parts))
    throw invalid('toUIMessageStream', 'give it what agent.stream(goal) returns.');
  checkOptions('toUIMessageStream', options, { onError: aFunction, sdkVersion: oneOf([5, 6, 7]) });
  const chunks = chunksOf(parts, options);
  let isCancelled = false;
  return new ReadableStream({
    async pull(controller) {
      const { done, value } = await chunks.next();
      if (isCancelled) return;
      if (done) controller.close();
      else controller.enqueue(value);
    },
    cancel() {
      isCancelled = true;
      // Not awaited, as it takes effect only at the run's next part.
      void chunks.return(undefined);
    },
  });
}

/** The response for a route that `useChat` calls. */
export function toUIMessageStreamResponse(
  parts: AsyncIterable<StreamPart<unknown>>,
  options?: UIStreamOptions,
): Response {
  const events = new TransformStream<UIChunk, string>({
    transform: (chunk, controller) => controller.enqueue(`data: ${JSON.stringify(chunk)}\n\n`),
    flush: (controller) => controller.enqueue('data: [DONE]\n\n'),
  });
  return new Response(toUIMessageStream(parts, options).pipeThrough(events).pipeThrough(new TextEncoderStream()), {
    headers: {
      'content-type': 'text/event-stream',
      'cache-control': 'no-store, no-transform',
      'x-accel-buffering': 'no',
      'x-vercel-ai-ui-message-stream': 'v1',
    },
  });
}
