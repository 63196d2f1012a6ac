import {
  InsufficientScopeError,
  type JSONRPCMessage,
  SSEClientTransport,
  SseError,
  StreamableHTTPClientTransport,
} from '@modelcontextprotocol/client';
import { createParser } from 'eventsource-parser';
import { readMessage, withBareNumbers } from './wire.js';

export const streamEnded = 'the reply stream ended without a reply';

/** A message as the client can read it without loss. Any other text is left for the client to judge. */
function rewritten(text: string): string {
  try {
    return JSON.stringify(readMessage(text));
  } catch {
    return text;
  }
}

function rewriteEvents(): TransformStream<string, string> {
  let parser: ReturnType<typeof createParser>;
  return new TransformStream({
    start(out) {
      parser = createParser({
        onRetry: (ms) => out.enqueue(`retry: ${ms}\n`),
        onEvent({ id, event = 'message', data }) {
          const lines = rewritten(data).replaceAll('\n', '\ndata: ');
          out.enqueue(`${id === undefined ? '' : `id: ${id}\n`}event: ${event}\ndata: ${lines}\n\n`);
        },
      });
    },
    transform: (chunk) => parser.feed(chunk),
  });
}

/** The `fetch` of both transports, and the one place where their messages are still text. */
export async function fetchMessages(url: string | URL, init?: RequestInit): Promise<Response> {
  const sent = typeof init?.body === 'string' ? { ...init, body: withBareNumbers(init.body) } : init;
  const response = await fetch(url, sent);
  const { status, headers, body } = response;
  if (status === 429 || status === 503) {
    // The client's HTTP errors drop the response's headers, and with them Retry-After.
    const kept = { 'retry-after': headers.get('retry-after') };
    throw Object.assign(new Error(await response.text()), { status, headers: kept });
  }
  if (status !== 200 || !body) return response;
  if (!/^text\/event-stream/i.test(headers.get('content-type') ?? '')) {
    return new Response(rewritten(await response.text()), response);
  }
  const events = body.pipeThrough(new TextDecoderStream()).pipeThrough(rewriteEvents());
  return new Response(events.pipeThrough(new TextEncoderStream()), response);
}

/** Some of the client's errors have their status only in words, or not at all. */
function keepStatus(error: unknown): never {
  if (error instanceof InsufficientScopeError) throw Object.assign(error, { status: 403 });
  if (!(error instanceof Error)) throw error;
  const status =
    error instanceof SseError ? error.code : /^Error POSTing to endpoint \(HTTP (\d+)/.exec(error.message)?.[1];
  throw Object.assign(error, status && { status: Number(status) });
}

/** Left alone, the client would wait out the timeout of a call whose reply stream has broken. */
export class HttpTransport extends StreamableHTTPClientTransport {
  override send(...[message, options]: Parameters<StreamableHTTPClientTransport['send']>): Promise<void> {
    if (!('method' in message && 'id' in message)) return super.send(message, options);
    const failed = { jsonrpc: '2.0', id: message.id, error: { code: -32000, message: streamEnded } } as const;
    return super.send(message, { onRequestStreamEnd: () => this.onmessage?.(failed), ...options }).catch(keepStatus);
  }
}

/** The older transport. Its session ends with its stream, which the client would open again with no handshake. */
export class SseTransport extends SSEClientTransport {
  override async start(): Promise<void> {
    await super.start().catch(keepStatus);
    const { onerror } = this;
    this.onerror = (error) => {
      onerror?.(error);
      // Later, since the stream sets its timer for another try after it has told us.
      if (error instanceof SseError) queueMicrotask(() => void this.close());
    };
  }

  override send(message: JSONRPCMessage): Promise<void> {
    return super.send(message).catch(keepStatus);
  }
}
