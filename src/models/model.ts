import type { JsonObject } from '../../machines/json.js';
import type { ModelUsage } from '../../machines/run/events.js';

export interface ModelRequest {
  /** The same text from call to call. It describes the reply's shape, so a model may ignore `schema`. */
  system: string;
  prompt: string;
  /** The JSON Schema of the reply, within the rules of strict structured output. */
  schema: JsonObject;
  /** Given only when the model has its own cap, or the last reply was cut off. */
  maxOutputTokens?: number;
  signal: AbortSignal;
}

export type Tokens = Pick<ModelUsage, 'inputTokens' | 'outputTokens' | 'cachedTokens'>;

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
