// The AI SDK's real provider packages, against a server on loopback.
import { createAmazonBedrock } from '@ai-sdk/amazon-bedrock';
import { createAnthropic } from '@ai-sdk/anthropic';
import { createGoogleGenerativeAI } from '@ai-sdk/google';
import { createOpenAI } from '@ai-sdk/openai';
import { afterEach, expect, test, vi } from 'vitest';
import { aiSdkModel } from '../../src/models/ai-sdk.js';
import { askContext, callOf, thrownBy } from './asking.js';
import { chatServer, completion, events, failure, raw } from './chat-server.js';
import { anthropicEvents, awsEvent, bedrockEvents, googleEvents, responsesEvents } from './provider-replies.js';

afterEach(() => vi.restoreAllMocks());

const providers = {
  anthropic: (access, id = 'claude-sonnet-4-5') => createAnthropic(access)(id),
  google: (access, id = 'gemini-2.5-flash') => createGoogleGenerativeAI(access)(id),
  openai: (access, id = 'gpt-5.6-luna') => createOpenAI(access)(id),
  openaiChat: (access, id = 'gpt-5-mini') => createOpenAI(access).chat(id),
  bedrock: (access, id = 'us.anthropic.claude-sonnet-4-5-20250929-v1:0') =>
    createAmazonBedrock({ ...access, region: 'us-east-1' })(id),
};

async function served(provider, script, { id, ...options } = {}) {
  const { baseURL, requests } = await chatServer(script);
  const model = aiSdkModel(providers[provider]({ baseURL, apiKey: 'dummy' }, id), options);
  return { call: callOf(model), requests };
}

const text = '<plan>await pay(1)</plan>'.padEnd(400);
const schema = { type: 'object', properties: {}, additionalProperties: false };
const history = [
  { role: 'assistant', content: 'First' },
  { role: 'user', content: 'Go on' },
];
const chatUsage = { prompt_tokens: 1000, completion_tokens: 50, prompt_tokens_details: { cached_tokens: 600 } };
/** Each provider's whole reply, and how many of its events come after the text. */
const streams = [
  ['anthropic', anthropicEvents(text), 3],
  ['google', googleEvents(text), 1],
  ['openai', responsesEvents(text), 2],
  ['openaiChat', completion(text, { usage: chatUsage }).streamed({ include_usage: true }).events, 3],
  ['bedrock', bedrockEvents(text), 3],
];

test.each(streams)('%s streams a reply, which is counted and priced', async (provider, all) => {
  const { call, requests } = await served(provider, [events(all)]);
  const context = askContext({ progress: vi.fn() });
  expect(await call({ history }, context)).toBe(text);
  expect(context.usages).toMatchObject([
    { inputTokens: 1000, outputTokens: 50, cachedTokens: 600, usd: expect.any(Number) },
  ]);
  expect(context.progress.mock.calls.length).toBeGreaterThanOrEqual(all.length);
  expect(JSON.stringify(requests[0].body)).toMatch(/(?=.*Rules).*Goal.*First.*Go on/);
  expect(JSON.stringify(requests[0].body)).not.toMatch(/json|tool/i);
  expect(context.exchanges[0].warnings).toBeUndefined();
});

test.each(streams)('a stream of %s that ends early is no reply, and is counted', async (provider, all, after) => {
  const { call } = await served(provider, [events(all.slice(0, -after))]);
  const context = askContext();
  expect(await thrownBy(call({}, context))).toMatchObject({
    kind: 'transient',
    message: expect.stringContaining('broke off'),
  });
  expect(context.usages).toMatchObject([{ outputTokens: 100, estimated: true }]);
});

test.each(streams)('a call to %s that is abandoned is counted at once, and hangs up', async (provider, all, after) => {
  async function* stalling() {
    yield* all.slice(0, -after);
    await new Promise(() => {});
  }
  const { call, requests } = await served(provider, [events(stalling())]);
  const controller = new AbortController();
  const context = askContext({ signal: controller.signal, progress: vi.fn() });
  const ended = thrownBy(call({}, context));
  await vi.waitFor(() => expect(context.progress).toHaveBeenCalled(), { timeout: 30_000 });
  controller.abort('stop');
  expect(context.usages).toMatchObject([{ inputTokens: 3, usd: expect.any(Number), estimated: true }]);
  expect(await ended).toBe('stop');
  await vi.waitFor(() => expect(requests[0].socket.destroyed).toBe(true), { timeout: 30_000 });
});

test("Claude's pings count as progress", async () => {
  async function progressWith(pings) {
    const all = anthropicEvents(text).toSpliced(2, 0, ...Array(pings).fill({ type: 'ping' }));
    const context = askContext({ progress: vi.fn() });
    await (await served('anthropic', [events(all)])).call({}, context);
    return context.progress.mock.calls.length;
  }
  expect((await progressWith(5)) - (await progressWith(0))).toBe(5);
});

test('Claude gets a mark after the system text and after the last turn, and its cache writes are priced', async () => {
  const { call, requests } = await served('anthropic', [events(anthropicEvents(text))]);
  const context = askContext();
  await call({ history }, context);
  await call();
  const marks = ({ body }) =>
    [...body.system, ...body.messages.flatMap(({ content }) => content)].map((part) => part.cache_control?.type);
  expect(requests.map(marks)).toEqual([
    ['ephemeral', undefined, undefined, 'ephemeral'],
    ['ephemeral', undefined],
  ]);
  const usd = (100 * 3 + 600 * 0.3 + 300 * 3.75 + 50 * 15) / 1e6;
  expect(context.usages).toMatchObject([{ cacheWriteTokens: 300, usd: expect.closeTo(usd, 9) }]);
});

test.each([
  ['bedrock', undefined, bedrockEvents(text), /"system":\[\{"text":"Rules"\},\{"cachePoint".*"Go on"\},\{"cachePoint"/],
  ['bedrock', 'meta.llama3-70b-instruct-v1:0', bedrockEvents(text), /^(?!.*cache)/],
  ['openai', undefined, responsesEvents(text), /"Rules","prompt_cache_breakpoint":\{"mode":"explicit"\}/],
  ['openai', 'gpt-5-mini', responsesEvents(text), /^(?!.*cache)/],
])('%s gets the marks that its model takes (%s)', async (provider, id, all, marks) => {
  const { call, requests } = await served(provider, [events(all)], { id });
  await call({ history });
  expect(JSON.stringify(requests[0].body)).toMatch(marks);
});

test("OpenAI's commentary is no part of the reply", async () => {
  const { call } = await served('openai', [events(responsesEvents('Done', { commentary: text }))]);
  expect(await call()).toBe('Done');
});

const converse = raw(200, {
  output: { message: { role: 'assistant', content: [{ text: '{}' }] } },
  stopReason: 'end_turn',
  usage: { inputTokens: 900, outputTokens: 50, totalTokens: 950 },
});
const llama = 'meta.llama3-1-70b-instruct-v1:0';

test.each([
  [llama, /"toolChoice"/, 400, "This model doesn't support the toolConfig.toolChoice.any field."],
  [llama, /"toolConfig"/, 400, "This model doesn't support tool use in streaming mode."],
  [llama, /"system":\[\{/, 400, "This model doesn't support system messages."],
  [llama, /converse-stream/, 403, 'User is not authorized to perform: bedrock:InvokeModelWithResponseStream'],
  ['anthropic.claude-3-haiku-20240307-v1:0', /cachePoint/, 403, 'Your request did not allow prompt caching.'],
])('Bedrock is asked again for %s without %s, and from then on', async (id, refused, status, message) => {
  vi.spyOn(console, 'warn').mockImplementation(() => {});
  const isRefused = ({ url, body }) => refused.test(url + JSON.stringify(body));
  const reply = ({ url }) => (url.endsWith('-stream') ? events(bedrockEvents('{}')) : converse);
  const script = (request) => (isRefused(request) ? raw(status, { message }) : reply(request));
  const { call, requests } = await served('bedrock', script, { id });
  expect([await call({ schema }), await call({ schema })]).toEqual(['{}', '{}']);
  expect(requests.map(isRefused)).toEqual([true, false, false]);
  expect(JSON.stringify(requests[2].body)).toContain('Rules');
});

const message = { type: 'message', content: [{ type: 'text', text: 'Done' }], stop_reason: 'end_turn' };

test.each([
  ['openaiChat', completion('Done').body],
  ['openai', responsesEvents('Done').at(-1).response],
  ['anthropic', { ...message, usage: { input_tokens: 900, output_tokens: 50 } }],
])('a gateway in front of %s that never streams is not asked to again', async (provider, body) => {
  const { call, requests } = await served(provider, [raw(200, body)]);
  expect([await call(), await call()]).toEqual(['Done', 'Done']);
  expect(requests.map(({ body }) => body.stream)).toEqual([true, undefined, undefined]);
});

const retryInfo = { '@type': 'type.googleapis.com/google.rpc.RetryInfo', retryDelay: '7.5s' };
const overloaded = { type: 'error', error: { type: 'overloaded_error', message: 'Overloaded' } };
const throttled = awsEvent('throttlingException', { message: 'Too many tokens' }, 'exception');
const says = (kind, words) => ({ kind, message: expect.stringContaining(words) });

test.each([
  [
    'google',
    failure(429, { code: 429, message: 'Quota', status: 'RESOURCE_EXHAUSTED', details: [{}, retryInfo] }),
    { kind: 'transient', retryAfterMs: 7500 },
  ],
  ['google', events(googleEvents(text, 'RECITATION')), says('refused', 'RECITATION')],
  ['google', events([{ promptFeedback: { blockReason: 'PROHIBITED_CONTENT' } }]), says('refused', 'PROHIBITED')],
  ['google', events(googleEvents(text, 'OTHER')), says('transient', 'OTHER')],
  ['google', events(googleEvents(text, 'MAX_TOKENS')), says('truncated', 'cut off')],
  ['anthropic', events([overloaded]), says('transient', 'Overloaded')],
  ['anthropic', events([...anthropicEvents(text).slice(0, 3), overloaded]), says('transient', 'Overloaded')],
  ['anthropic', events(anthropicEvents(text, 'refusal')), says('refused', 'refusal')],
  ['anthropic', events(anthropicEvents(text, 'max_tokens')), says('truncated', 'cut off')],
  [
    'anthropic',
    failure(400, { type: 'invalid_request_error', message: 'prompt is too long' }),
    says('blocked', 'larger'),
  ],
  ['openai', failure(429, { type: 'insufficient_quota', message: 'Pay' }), says('blocked', 'Add credit')],
  ['bedrock', events([...bedrockEvents(text).slice(0, 2), throttled]), says('transient', 'Too many tokens')],
  ['bedrock', events(bedrockEvents(text, 'model_context_window_exceeded')), says('truncated', 'cut off')],
  ['bedrock', events(bedrockEvents(text, 'guardrail_intervened')), says('refused', 'guardrail')],
])('a failure of %s is sorted after one request (%#)', async (provider, reply, expected) => {
  const { call, requests } = await served(provider, [reply]);
  expect(await thrownBy(call())).toMatchObject(expected);
  expect(requests).toHaveLength(1);
});
