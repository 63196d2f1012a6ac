import type { JsonObject } from '../../machines/json.js';
import type { ModelUsage } from '../../machines/run/events.js';

/** An image or a file, as base64 or at a URL. */
export interface ModelFile {
  mediaType: string;
  data?: string;
  url?: string;
  filename?: string;
  /** A tool returned it, so a model that reads no images can go on without it. */
  fromTool?: true;
}

export interface ModelMessage {
  role: 'user' | 'assistant';
  content: string;
  files?: ModelFile[];
}

/** What one chunk of a reply added. A keep-alive adds nothing. */
export interface ModelProgress {
  text?: string;
  reasoning?: string;
  /** The counts so far. */
  usage?: Partial<Tokens>;
}

export interface ModelRequest {
  /** The same text from call to call. It describes the reply's shape, so a model may ignore `schema`. */
  system: string;
  /** Everything after `system`, as one text. */
  prompt: string;
  /** What `prompt` holds, as turns that start and end with the user's. Later calls append to them. Send one of the two. */
  messages?: ModelMessage[];
  /** What goes with `prompt`: the files of all the messages, in order. */
  files?: ModelFile[];
  /** The JSON Schema of the reply, within the rules of strict structured output. Without it, the reply is plain text. */
  schema?: JsonObject;
  /** Given only when the model has its own cap, or the last reply was cut off. */
  maxOutputTokens?: number;
  signal: AbortSignal;
  /** Call it for every chunk. It restarts the limit on silence, and lets a call that never ends be counted. */
  onProgress?(progress?: ModelProgress): void;
}

export type Tokens = Pick<ModelUsage, 'inputTokens' | 'outputTokens' | 'cachedTokens' | 'cacheWriteTokens'>;

export interface ModelReply {
  text: string;
  /** Why the reply is not whole, if it is not. */
  stop?: 'truncated' | 'refused';
  /** A count that is left out is estimated from the text. */
  usage?: Partial<Tokens>;
  warnings?: string[];
}

/** Anything that turns a prompt into text. Only `name` and `generate` are needed. */
export interface Model {
  readonly name: string;
  readonly provider?: string;
  /** The cap on a reply. One that is cut off is asked for once more, with twice the room. Default: the server's. */
  readonly maxOutputTokens?: number;
  /** Makes one call, with no retries. Throw an `AskError` to say how it failed; any other error blocks the run. */
  generate(request: ModelRequest): ModelReply | Promise<ModelReply>;
  /** What a call cost in US dollars, if the price is known. */
  cost?(tokens: Tokens): number | undefined | Promise<number | undefined>;
  /** Whether `cost` will answer, which a `usd` budget needs. */
  hasPrice?(): boolean | Promise<boolean>;
}
