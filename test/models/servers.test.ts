// The ways in which servers that speak Chat Completions differ from OpenAI's.
import { expect, test } from 'vitest';
import { openaiModel } from '../../src/models/openai.js';
import { askContext, callOf, thrownBy } from './asking.js';
import { chatServer, chunk, completion, events, failure, raw } from './chat-server.js';

async function served(script, options = {}) {
  const { baseURL, requests } = await chatServer(script);
  return { call: callOf(openaiModel({ model: 'm', baseURL, ...options })), requests };
}

const schema = { type: 'object', additionalProperties: false };
const history = [
  { role: 'assistant', content: 'First' },
  { role: 'user', content: 'Go on' },
];
const says = (kind, words) => ({ kind, message: expect.stringContaining(words) });
const quota = (retryDelay) => ({ error: { code: 429, message: 'Quota', details: [{ links: [] }, { retryDelay }] } });
const relayed = (code, cause) => ({ error: { code, message: 'Provider returned error', metadata: { raw: cause } } });
const invalidJson = { code: 'json_validate_failed', message: 'Generated JSON does not match the expected schema.' };

test.each([
  ["Gemini's wait", raw(429, [quota('34s')]), { kind: 'transient', retryAfterMs: 34_000 }],
  ["Gemini's long wait", raw(429, [quota('3600s')]), says('blocked', '3600 s')],
  ["Gemini's filter", completion(null, { finish: 'content_filter: RECITATION' }), says('refused', 'RECITATION')],
  [
    "OpenRouter's cause",
    raw(400, relayed(400, '{"error":{"message":"Bad seed"}}')),
    says('blocked', 'error: Bad seed'),
  ],
  ["OpenRouter's cause in prose", raw(429, relayed(429, 'Limited upstream')), says('transient', 'Limited upstream')],
  [
    "OpenRouter's overflow",
    raw(400, relayed(400, { message: 'prompt is too long' })),
    says('blocked', 'larger context'),
  ],
  ["OpenRouter's wait", events([relayed(429, JSON.stringify(quota('2s')))]), { kind: 'transient', retryAfterMs: 2000 }],
  ["Groq's failed generation", failure(400, invalidJson), says('transient', 'json_validate_failed')],
  ["Groq's failed generation in a stream", events([{ error: invalidJson }]), says('transient', 'does not match')],
])('%s is understood after one request', async (_, reply, expected) => {
  const { call, requests } = await served([reply]);
  expect(await thrownBy(call({ schema }))).toMatchObject(expected);
  expect(requests).toHaveLength(1);
});

test.each([
  [{ content: '', reasoning_content: '{"ok":true}' }, '{"ok":true}'],
  [{ content: null, reasoning: 'Easy. <answer>4</answer>\n' }, 'Easy. <answer>4</answer>\n'],
  [{ content: '<answer>4</answer>', reasoning: '<answer>5</answer>' }, '<answer>4</answer>'],
  [{ content: '', reasoning: '<plan>await pay(1)</plan> No, that is wrong.' }, ''],
])('reasoning is the reply only when there is no other, and it ends as one (%#)', async (message, reply) => {
  for (const stream of [true, false]) {
    expect(await (await served([completion(null, { message })], { stream })).call()).toBe(reply);
  }
});

test('reasoning that hit the cap is no reply', async () => {
  const { call } = await served([events([chunk({ reasoning: '<plan>await pay(1)</plan>' }, 'length')])]);
  expect((await thrownBy(call())).kind).toBe('truncated');
});

test.each([
  [/"role":"system"/, raw(400, { object: 'error', message: 'System role not supported', code: 400 })],
  [/"role":"system"/, failure(500, { message: 'Conversation roles must alternate user/assistant/user/assistant/...' })],
  [/"role":"system"/, raw(400, relayed(400, 'Developer instruction is not enabled for models/gemma-3-27b-it'))],
  [/"role":"system"/, failure(400, { message: "'messages[0].role' does not support 'system' with this model." })],
  [/"stream"/, failure(400, { message: 'Your organization must be verified to stream this model.', param: 'stream' })],
  [/stream_options/, raw(422, { detail: [{ type: 'extra_forbidden', loc: ['body', 'stream_options'] }] })],
  [/cache_control/, failure(400, { message: "Unknown parameter: 'messages[0].content[0].cache_control'." })],
])('a server that refuses %s is asked again without, and from then on (%#)', async (refused, refusal) => {
  const isRefused = ({ body }) => refused.test(JSON.stringify(body));
  const { call, requests } = await served((request) => (isRefused(request) ? refusal : 'Done'), { model: 'claude' });
  const context = askContext();
  expect([await call({ history }, context), await call({ history })]).toEqual(['Done', 'Done']);
  expect(requests.map(isRefused)).toEqual([true, false, false]);
  expect(requests[2].prompt).toBe('Rules\n\nGoal\n\nFirst\n\nGo on');
  expect(context.usages).toHaveLength(1);
});

test('a server that objects to everything is given up on', async () => {
  const message = 'No response_format, stream_options, stream, system role or cache_control';
  const { call, requests } = await served([failure(400, { message })], { model: 'claude' });
  expect(await thrownBy(call({ schema, history: ', in JSON' }))).toMatchObject(says('blocked', message));
  expect(requests).toHaveLength(7);
});

test('a call in plain text leaves the format for JSON as it was', async () => {
  const { call, requests } = await served(['{}']);
  await call();
  await call({ schema });
  expect(requests.map(({ body }) => body.response_format?.type)).toEqual([undefined, 'json_schema']);
});

test.each([
  [{ model: 'anthropic/claude-sonnet-4.5' }, ['cache_control', undefined, undefined, 'cache_control']],
  [{ model: 'gpt-5.6-luna' }, ['prompt_cache_breakpoint', undefined, undefined, undefined]],
  [{ model: 'openai/gpt-6-sol' }, ['prompt_cache_breakpoint', undefined, undefined, undefined]],
  ...['gpt-5.5', 'gpt-5-mini', 'gpt-35-turbo', 'gpt-oss-120b'].map((model) => [{ model }, Array(4).fill(undefined)]),
  [{ model: 'claude-sonnet-4-5', cacheMarks: false }, Array(4).fill(undefined)],
])('%j gets the marks that it needs to cache', async (options, marks) => {
  const { call, requests } = await served(['Done'], options);
  await call({ history });
  const markOf = ({ content }) => (Array.isArray(content) ? Object.keys(content[0]).at(-1) : undefined);
  expect(requests[0].body.messages.map(markOf)).toEqual(marks);
});

test.each([
  [{ prompt_tokens_details: { cached_tokens: 600, cache_write_tokens: 300 } }, {}, 1000 + 600 + 3750],
  [{ prompt_cache_hit_tokens: 600, cache_creation_input_tokens: 300 }, { cacheWritePerMillion: 20 }, 1000 + 600 + 6000],
])('cache reads and writes are counted and priced (%#)', async (counts, more, millionths) => {
  const price = { inputPerMillion: 10, cachedInputPerMillion: 1, outputPerMillion: 0, ...more };
  const usage = { prompt_tokens: 1000, completion_tokens: 50, ...counts };
  const context = askContext();
  await (await served([completion('Done', { usage })], { price })).call({}, context);
  expect(context.usages).toMatchObject([{ cachedTokens: 600, cacheWriteTokens: 300, usd: millionths / 1e6 }]);
});
