// Streamed replies in each provider's own form. Each used 1,000 tokens of input, 600 of them cached, and 50 of output.
import { crc32 } from 'node:zlib';

export function responsesEvents(text, { commentary } = {}) {
  const output = [commentary && ['commentary', commentary], ['final_answer', text]]
    .filter(Boolean)
    .map(([phase, text]) => ({
      type: 'message',
      id: `msg_${phase}`,
      role: 'assistant',
      phase,
      content: [{ type: 'output_text', text, annotations: [] }],
    }));
  const response = { id: 'resp_1', created_at: 1, model: 'm', error: null };
  const usage = {
    input_tokens: 1000,
    input_tokens_details: { cached_tokens: 600, cache_write_tokens: 300 },
    output_tokens: 50,
  };
  return [
    { type: 'response.created', response },
    ...output.flatMap((item, index) => [
      { type: 'response.output_item.added', output_index: index, item: { ...item, content: [] } },
      { type: 'response.output_text.delta', output_index: index, item_id: item.id, delta: item.content[0].text },
      { type: 'response.output_item.done', output_index: index, item },
    ]),
    { type: 'response.completed', response: { ...response, status: 'completed', output, usage } },
  ];
}

export function anthropicEvents(text, stop = 'end_turn') {
  const usage = { input_tokens: 100, cache_read_input_tokens: 600, cache_creation_input_tokens: 300 };
  return [
    { type: 'message_start', message: { id: 'msg_1', model: 'm', role: 'assistant', usage } },
    { type: 'content_block_start', index: 0, content_block: { type: 'text', text: '' } },
    { type: 'content_block_delta', index: 0, delta: { type: 'text_delta', text } },
    { type: 'content_block_stop', index: 0 },
    { type: 'message_delta', delta: { stop_reason: stop }, usage: { output_tokens: 50 } },
    { type: 'message_stop' },
  ];
}

export function googleEvents(text, finishReason = 'STOP') {
  const usageMetadata = { promptTokenCount: 1000, cachedContentTokenCount: 600, candidatesTokenCount: 50 };
  return [
    { candidates: [{ content: { role: 'model', parts: [{ text }] } }] },
    { candidates: [{ finishReason }], usageMetadata },
  ];
}

function uint32(value) {
  const bytes = Buffer.alloc(4);
  bytes.writeUInt32BE(value);
  return bytes;
}

/** One message of AWS's binary event stream. */
export function awsEvent(type, payload, kind = 'event') {
  const header = (name, value) =>
    Buffer.from([name.length, ...Buffer.from(name), 7, 0, value.length, ...Buffer.from(value)]);
  const headers = Buffer.concat([header(':message-type', kind), header(`:${kind}-type`, type)]);
  const body = Buffer.from(JSON.stringify(payload));
  const checked = (...parts) => Buffer.concat([...parts, uint32(crc32(Buffer.concat(parts)))]);
  return checked(checked(uint32(16 + headers.length + body.length), uint32(headers.length)), headers, body);
}

export function bedrockEvents(text, stopReason = 'end_turn') {
  const cache = { cacheReadInputTokens: 600, cacheWriteInputTokens: 300 };
  return [
    awsEvent('messageStart', { role: 'assistant' }),
    awsEvent('contentBlockDelta', { contentBlockIndex: 0, delta: { text } }),
    awsEvent('contentBlockStop', { contentBlockIndex: 0 }),
    awsEvent('messageStop', { stopReason }),
    awsEvent('metadata', { usage: { inputTokens: 100, outputTokens: 50, totalTokens: 1050, ...cache } }),
  ];
}
