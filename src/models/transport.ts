// What every API has in common: agreeing on a dialect with the server, and putting a reply together from its chunks.
import { setFields } from '../../machines/json.js';
import { bestDialect, type Dialect, fallbacks } from './dialect.js';
import { askErrorOf, type CallFailure, redact } from './failure.js';
import type { ModelProgress, ModelReply, ModelRequest } from './model.js';
import { AskError } from './roles.js';

/** A piece of a reply, whatever API it came over. */
export interface Chunk extends ModelProgress {
  refusal?: string;
  /** Why the model stopped, in the server's own word. */
  finish?: string | undefined;
  warnings?: string[];
}

export interface Transport {
  /** The model and its server, for messages. */
  who: string;
  /** What this transport adds to the best dialect. */
  dialect?: Partial<Dialect>;
  /** The parts that the user chose, which are never given up. */
  chosen: Partial<Dialect>;
  send(request: ModelRequest, dialect: Dialect): AsyncIterable<Chunk>;
  /** Reads what `send` threw. */
  failureOf(error: unknown): CallFailure;
  /** The texts that no message may show. */
  secrets?(): string[];
}

const finishes = {
  whole: /^(stop|eos|end|complete|tool.(calls|use)|function.call)/i,
  truncated: /length|max.*tokens|context.window/i,
  refused: /content.filter|safety|recitation|refusal|blocklist|prohibited|sensitive/i,
};

/** Some servers take a reply for reasoning when the model never says that it has stopped thinking. */
const endsAsReply = /([}\]]|<\/\w+>|```)\s*$/;

type Received = Required<Pick<Chunk, 'text' | 'reasoning' | 'refusal' | 'warnings'>> & Pick<Chunk, 'usage' | 'finish'>;

function add(received: Received, { text = '', reasoning = '', refusal = '', usage, finish, warnings = [] }: Chunk) {
  received.text += text;
  received.reasoning += reasoning;
  received.refusal += refusal;
  received.warnings.push(...warnings);
  received.usage = usage ?? received.usage;
  // Some gateways send a plain "stop" with the usage, after the real reason.
  if (finish && (!received.finish || finishes.whole.test(received.finish))) received.finish = finish;
}

/** Only a reason that is known to mean so shows that a reply is whole: a broken stream just ends. */
function replyOf(who: string, received: Received, secrets: string[]): ModelReply {
  const { text, reasoning, refusal, finish = '', usage } = received;
  const rest = { usage, warnings: received.warnings.map((warning) => redact(`${who} warns: ${warning}`, secrets)) };
  if (refusal || finishes.refused.test(finish)) {
    return { ...rest, text: redact(refusal || `the reply was stopped (${finish}).`, secrets), stop: 'refused' };
  }
  if (finishes.truncated.test(finish)) return { ...rest, text, stop: 'truncated' };
  if (finishes.whole.test(finish))
    return { ...rest, text: !text.trim() && endsAsReply.test(reasoning) ? reasoning : text };
  if (finish || text || reasoning) {
    throw new AskError('transient', redact(`${who} broke off its reply${finish && ` (${finish})`}.`, secrets));
  }
  throw new AskError('transient', `${who} sent no finished reply. Check its URL (most end in /v1).`);
}

/** A model's `generate`. It remembers the changes of dialect that led to a reply. */
export function generateOver(transport: Transport): (request: ModelRequest) => Promise<ModelReply> {
  const { who, chosen } = transport;
  const given = setFields(chosen);
  const agreed: Dialect = { ...bestDialect, ...transport.dialect, ...given };

  async function generate(
    request: ModelRequest,
    changes: Partial<Dialect> = {},
    previous?: CallFailure,
  ): Promise<ModelReply> {
    const secrets = transport.secrets?.() ?? [];
    // Tried afresh each time, as the server may have objected to one image only.
    const toolImages = request.files?.some(({ fromTool }) => fromTool);
    const dialect: Dialect = { ...agreed, toolImages, ...changes, ...(!request.schema && { format: 'prompt' }) };
    const received: Received = { text: '', reasoning: '', refusal: '', warnings: [] };
    if (changes.toolImages === false) received.warnings.push("it refused a tool's images, so they were left out.");
    try {
      for await (const chunk of transport.send(request, dialect)) {
        add(received, chunk);
        request.onProgress?.({ text: chunk.text, reasoning: chunk.reasoning, usage: chunk.usage });
      }
    } catch (error) {
      request.signal.throwIfAborted();
      const failure = transport.failureOf(error);
      // Once the model has written something, another request would be a second call, which is the chart's to make.
      const options = received.text || received.reasoning ? [] : fallbacks(dialect, failure);
      const change = options.find((option) => Object.keys(option).every((part) => !(part in given)));
      if (change) return generate(request, { ...changes, ...change }, failure);
      // When neither API is found, the first answer says more.
      throw askErrorOf(who, failure.status === 404 && previous?.status === 404 ? previous : failure, secrets);
    }
    request.signal.throwIfAborted();
    const reply = replyOf(who, received, secrets);
    Object.assign(agreed, changes);
    return reply;
  }

  return (request) => generate(request);
}
