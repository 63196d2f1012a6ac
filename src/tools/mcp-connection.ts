import { stripVTControlCharacters } from 'node:util';
import {
  type CallToolResult,
  Client,
  InsufficientScopeError,
  type Tool as ListedTool,
  ProtocolError,
  SdkError,
  SSEClientTransport,
  StreamableHTTPClientTransport,
  type Transport,
} from '@modelcontextprotocol/client';
import pTimeout from 'p-timeout';
import { z } from 'zod';
import { PlanchartError } from '../../machines/errors.js';
import { isObject, type Json, mapValues } from '../../machines/json.js';
import { longestDelayMs } from '../../machines/limits.js';
import { classify, failureOf, NoEffectError } from './faults.js';
import type { Endpoint } from './mcp-config.js';
import { ServerProcess } from './mcp-process.js';

/** The client's own list fails whole when one tool is malformed. */
const toolPage = z.object({ tools: z.array(z.unknown()), nextCursor: z.string().nullish() });
const maxPages = 1000;
/** JSON-RPC errors that refuse a request before it runs: unparsable, invalid, no such method, bad arguments. */
const refusals = [-32700, -32600, -32601, -32602];
/** The official SDKs report this as a failed call, although the tool has run. */
const ranAnyway = /Output validation error|Invalid tools\/call result/;
const streamEnded = 'the reply stream ended without a reply';

/** The client's HTTP errors drop the response's headers, and with them Retry-After. */
async function fetchKeepingWait(url: string | URL, init?: RequestInit): Promise<Response> {
  const response = await fetch(url, init);
  const { status } = response;
  if (status !== 429 && status !== 503) return response;
  const headers = { 'retry-after': response.headers.get('retry-after') };
  throw Object.assign(new Error(await response.text()), { status, headers });
}

/** The client's error for a key that lacks a scope drops the status, which is what says that the call never ran. */
function keepStatus(error: unknown): never {
  throw error instanceof InsufficientScopeError ? Object.assign(error, { status: 403 }) : error;
}

/** Left alone, the client would wait out the timeout of a call whose reply stream has broken. */
class HttpTransport extends StreamableHTTPClientTransport {
  override send(...[message, options]: Parameters<StreamableHTTPClientTransport['send']>): Promise<void> {
    if (!('method' in message && 'id' in message)) return super.send(message, options);
    const failed = { jsonrpc: '2.0', id: message.id, error: { code: -32000, message: streamEnded } } as const;
    return super.send(message, { onRequestStreamEnd: () => this.onmessage?.(failed), ...options }).catch(keepStatus);
  }
}

interface Session {
  client: Client;
  transport: Transport;
}

/** One server. If it dies or forgets its session, the next call starts it again. */
export class Connection {
  readonly endpoint: Endpoint;
  private readonly timeoutMs: number;
  private readonly warn: (message: string) => void;
  private readonly transports = new Set<Transport>();
  private opening: Promise<Session> | undefined;
  private closed = false;

  constructor(endpoint: Endpoint, timeoutMs: number, warn: (message: string) => void) {
    this.endpoint = endpoint;
    this.timeoutMs = timeoutMs;
    this.warn = warn;
  }

  private newTransport(): Transport {
    const { endpoint } = this;
    if ('command' in endpoint) return new ServerProcess(endpoint);
    const options = { requestInit: { headers: endpoint.headers }, fetch: fetchKeepingWait };
    return new (endpoint.sse ? SSEClientTransport : HttpTransport)(endpoint.url, options);
  }

  private async open(mode: 'legacy' | 'auto'): Promise<Session> {
    if (this.closed) throw new Error('it is closed');
    const transport = this.newTransport();
    this.transports.add(transport);
    const client = new Client({ name: 'planchart', version: '1' }, { versionNegotiation: { mode } });
    try {
      const message = `no answer in ${this.timeoutMs} ms. Check that it speaks MCP, or raise "startTimeoutMs"`;
      const connected = client.connect(transport, { timeout: longestDelayMs });
      await pTimeout(connected, { milliseconds: this.timeoutMs, message });
    } catch (error) {
      const cause = this.explain(error, transport);
      await this.release(transport);
      // The older handshake goes first, because asking for the newer one kills or hangs some servers.
      const mayBeNewer = error instanceof ProtocolError || failureOf(error).status === 400;
      if (mode === 'legacy' && mayBeNewer) return this.open('auto');
      throw new Error(cause);
    }
    client.onclose = () => this.forget(transport);
    return { client, transport };
  }

  private forget(transport: Transport): void {
    if (!this.transports.delete(transport)) return;
    this.opening = undefined;
    this.warn(
      `MCP server "${this.endpoint.name}" was lost, with any state that it held. The next call starts it again.`,
    );
  }

  private async release(transport: Transport): Promise<void> {
    if (transport instanceof HttpTransport) {
      await pTimeout(transport.terminateSession(), { milliseconds: 1000 }).catch(() => {});
    }
    await transport.close();
    this.transports.delete(transport);
  }

  private async session(): Promise<Session> {
    // A call sent to a server that has died, but is not yet cleared away, would be taken for one that may have happened.
    for (const known of this.transports) if (known instanceof ServerProcess && known.fate) await known.close();
    this.opening ??= this.open('legacy').catch((error) => {
      this.opening = undefined;
      throw error;
    });
    return this.opening;
  }

  /** A cause for a person, with none of the server's keys. */
  private explain(error: unknown, transport?: Transport): string {
    const { redact } = this.endpoint;
    if (transport instanceof ServerProcess && transport.fate && error instanceof SdkError) {
      const log = stripVTControlCharacters(redact(transport.log)).trim().slice(-1200);
      return failureOf(`it ${transport.fate}${log && `. Its last words: ${log}`}`).message;
    }
    const { message, status, details } = failureOf(error);
    const cause =
      isObject(details) && isObject(details.cause) ? ` (${details.cause.message || details.cause.code})` : '';
    const advice = status === 401 || status === 403 ? '. Check the key in "headers"' : '';
    return `${status ? `HTTP ${status}: ` : ''}${redact(message + cause).slice(0, 1500)}${advice}`;
  }

  /** Starts the server and lists its tools, each still unchecked. */
  async list(): Promise<unknown[]> {
    let session: Session | undefined;
    try {
      session = await this.session();
      if (!session.client.getServerCapabilities()?.tools) return [];
      const pages: unknown[][] = [];
      let cursor: string | null | undefined;
      do {
        if (pages.length === maxPages) throw new Error(`its list of tools did not end within ${maxPages} pages`);
        const request = { method: 'tools/list', params: cursor ? { cursor } : {} };
        const page = await session.client.request(request, toolPage, { timeout: this.timeoutMs });
        pages.push(page.tools);
        cursor = page.nextCursor;
      } while (cursor);
      return pages.flat();
    } catch (error) {
      const cause = this.explain(error, session?.transport).replace(/\.?$/, '.');
      throw new PlanchartError('invalid-options', `MCP server "${this.endpoint.name}" did not start: ${cause}`);
    }
  }

  /** Calls a tool. What it throws tells `classify` whether the call can have had its effect. */
  async call(tool: ListedTool, input: unknown, signal: AbortSignal): Promise<CallToolResult> {
    let session: Session;
    try {
      session = await pTimeout(this.session(), { milliseconds: Number.POSITIVE_INFINITY, signal });
      if (this.closed) throw new Error('it is closed');
    } catch (error) {
      const message = `MCP server "${this.endpoint.name}" is not running: ${this.explain(error)}`;
      throw new NoEffectError(message, { transient: !this.closed });
    }
    let result: CallToolResult;
    try {
      result = await session.client.callTool(
        { name: tool.name, arguments: input as Record<string, unknown> },
        // The runner owns the timeout. It also checks the output: the client would throw, after the tool has run.
        { signal, timeout: longestDelayMs, toolDefinition: { ...tool, outputSchema: undefined } },
      );
    } catch (error) {
      // The client gives an abort the code of a timeout.
      throw signal.aborted ? signal.reason : this.callError(error, session.transport);
    }
    if (!result.isError) return result;
    const texts = result.content.flatMap((block) => (block.type === 'text' ? block.text : []));
    const message = this.endpoint.redact(texts.join('\n')) || 'The tool reported an error';
    const error = ranAnyway.test(message) ? new Error(message) : new NoEffectError(message);
    const content = result.content.filter((block) => block.type !== 'text');
    throw Object.assign(
      error,
      this.hide({ structuredContent: result.structuredContent, ...(content.length > 0 && { content }) }),
    );
  }

  private hide(value: unknown): Json {
    if (typeof value === 'string') return this.endpoint.redact(value);
    if (Array.isArray(value)) return value.map((item) => this.hide(item));
    return isObject(value) ? mapValues(value, (item) => this.hide(item)) : (value as Json);
  }

  private callError(error: unknown, transport: Transport): Error {
    const message = `MCP server "${this.endpoint.name}": ${this.explain(error, transport)}`;
    if (error instanceof ProtocolError && !error.message.endsWith(streamEnded)) {
      const refused = refusals.includes(error.code) && !ranAnyway.test(message);
      return Object.assign(new (refused ? NoEffectError : Error)(message), {
        code: error.code,
        data: this.hide(error.data),
      });
    }
    const { kind, error: failure, retryAfterMs } = classify(error, Date.now());
    const { status } = failure;
    // The protocol says 404 for a session that the server has forgotten; many servers say 400.
    if (transport.sessionId && (status === 404 || (status === 400 && /session/i.test(message)))) {
      void transport.close();
      return new NoEffectError(message, { transient: true });
    }
    if (status) return Object.assign(new Error(message), { status, retryAfterMs });
    const lost = kind === 'lost' || error instanceof ProtocolError || failure.code === 'CONNECTION_CLOSED';
    return Object.assign(new Error(message), lost && { name: 'ConnectionError' });
  }

  async close(): Promise<void> {
    this.closed = true;
    const transports = [...this.transports];
    this.transports.clear();
    await Promise.all(transports.map((transport) => this.release(transport)));
  }
}
