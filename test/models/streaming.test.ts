import { setTimeout as sleep } from 'node:timers/promises';
import { createAgent } from 'planchart';
import { Agent, getGlobalDispatcher, setGlobalDispatcher } from 'undici';
import { expect, onTestFinished, test, vi } from 'vitest';
import { openaiModel } from '../../src/models/openai.js';
import { gate } from '../agent/kit.js';
import { askContext, callOf, thrownBy } from './asking.js';
import { chatServer, chunk, completion, events, failure, raw } from './chat-server.js';
import { responsesEvents } from './provider-replies.js';

const usage = { prompt_tokens: 900, completion_tokens: 50 };
const never = new Promise(() => {});

async function served(script, options = {}) {
  const { baseURL, requests } = await chatServer(script);
  return { call: callOf(openaiModel({ model: 'm', baseURL, ...options })), requests };
}

test('a reply in plain text is asked for with no format, and history goes as turns', async () => {
  const { call, requests } = await served(['Second']);
  const history = [
    { role: 'assistant', content: 'First' },
    { role: 'user', content: 'Go on' },
  ];
  expect(await call({ history })).toBe('Second');
  expect(requests[0].body).toEqual({
    model: 'm',
    messages: [{ role: 'system', content: 'Rules' }, { role: 'user', content: 'Goal' }, ...history],
    stream: true,
    stream_options: { include_usage: true },
  });
});

test('keep-alives, reasoning and text each count as progress while the reply is still coming', async () => {
  const progress = vi.fn();
  async function* slowly() {
    for (const event of [': busy\n\n', chunk({ reasoning: 'Hm' }), chunk({ content: 'Done' }), ': busy\n\n']) {
      progress.mockClear();
      yield event;
      await vi.waitFor(() => expect(progress).toHaveBeenCalled(), { timeout: 30_000 });
      await sleep(20);
    }
    yield chunk({}, 'stop');
  }
  const { call } = await served([events(slowly())]);
  expect(await call({}, askContext({ progress }))).toBe('Done');
});

test('a character that is split between two packets arrives whole', async () => {
  const bytes = new TextEncoder().encode(`data: ${JSON.stringify(chunk({ content: 'Zoë 😀' }, 'stop'))}\r\n\r\n`);
  async function* byteByByte() {
    for (const byte of bytes) yield await sleep(0, Uint8Array.of(byte));
  }
  expect(await (await served([events(byteByByte())])).call()).toBe('Zoë 😀');
});

test('a reply is over at [DONE], even if the connection stays open, and not at those words in its text', async () => {
  async function* lingering() {
    yield chunk({ content: '\ndata: [DONE]\n' });
    yield chunk({}, 'stop');
    yield 'data: [DONE]\n\n';
    await never;
  }
  expect(await (await served([events(lingering())])).call()).toBe('\ndata: [DONE]\n');
});

const whole = completion('Done');
const { events: streamed } = whole.streamed({ include_usage: true });

test.each([
  ['one JSON body', raw(200, whole.body), {}],
  ['one JSON body that it calls a stream', raw(200, whole.body, { 'content-type': 'text/event-stream' }), {}],
  ['one JSON body after blank lines', raw(200, `\n \n\n${JSON.stringify(whole.body, null, 2)}`), {}],
  ['a stream that it calls JSON', events(streamed, { 'content-type': 'application/json' }), {}],
  ['a stream that was not asked for', events(streamed), { stream: false }],
])('a gateway that sends %s is understood', async (_, reply, options) => {
  const { call, requests } = await served([reply], options);
  const context = askContext();
  expect(await call({}, context)).toBe('Done');
  expect([requests.length, context.usages]).toEqual([1, [{ inputTokens: 900, outputTokens: 50 }]]);
});

const text = '<plan>await pay(1)</plan>'.padEnd(400);
const start = chunk({ content: text });
async function* hangingUp({ socket }, context) {
  yield start;
  await vi.waitFor(() => expect(context.progress.mock.calls.length).toBeGreaterThan(2), { timeout: 30_000 });
  socket.destroy();
}

test.each([
  ['just ends', () => [start], 'broke off'],
  ['says it is done without a reason', () => [start, 'data: [DONE]\n\n'], 'broke off'],
  ['ends inside an event', () => [start, 'data: {"choices":[{"fin\n\n'], 'not JSON'],
  ['loses its connection', hangingUp, 'closed'],
  ['holds an error', () => [start, { error: { type: 'server_error', message: 'Worker died' } }], 'Worker died'],
  ['holds an error in its choice', () => [start, { choices: [{ error: { code: 502, message: 'Gone' } }] }], 'Gone'],
  ['objects to the request', () => [start, { error: { code: 500, message: 'No system role' } }], 'No system role'],
  ['was aborted by the server', () => [start, chunk({}, 'abort'), chunk({}, 'stop')], '(abort)'],
  ['stops for an unknown reason', () => [start, chunk({}, 'preempted')], '(preempted)'],
])('a stream that %s is no reply, and is counted', async (_, script, words) => {
  const context = askContext({ progress: vi.fn() });
  const { call, requests } = await served((request) => events(script(request, context)));
  expect(await thrownBy(call({}, context))).toMatchObject({
    kind: 'transient',
    message: expect.stringContaining(words),
  });
  expect([requests.length, context.usages]).toEqual([1, [{ inputTokens: 3, outputTokens: 100, estimated: true }]]);
});

test('a reply that hit the cap stays truncated when a later chunk says "stop"', async () => {
  const { call } = await served([events([start, chunk({}, 'length'), { ...chunk({}, 'stop'), usage }])]);
  expect((await thrownBy(call())).kind).toBe('truncated');
});

test.each([
  ['chat', [chunk({ reasoning_content: text }), start]],
  ['responses', responsesEvents(text, { commentary: text }).slice(0, -2)],
])('a call over %s that is abandoned is counted and priced at once, and hangs up', async (api, sent) => {
  async function* stalling() {
    yield* sent;
    await never;
  }
  const { baseURL, requests } = await chatServer([events(stalling())]);
  const model = openaiModel({ model: 'm', baseURL, api, price: { inputPerMillion: 0, outputPerMillion: 1000 } });
  let written = '';
  const watch = (request) => (progress) => {
    written += progress?.text ?? '';
    request.onProgress(progress);
  };
  const generate = (request) => model.generate({ ...request, onProgress: watch(request) });
  const controller = new AbortController();
  const context = askContext({ signal: controller.signal });
  const ended = thrownBy(callOf({ ...model, generate })({}, context));
  await vi.waitFor(() => expect(written).toBe(text), { timeout: 30_000 });
  controller.abort('stop');
  const counted = [{ inputTokens: 3, outputTokens: 200, usd: 0.2, estimated: true }];
  expect([context.usages, context.exchanges[0].reply]).toEqual([counted, text]);
  expect(await ended).toBe('stop');
  expect(context.usages).toEqual(counted);
  await vi.waitFor(() => expect(requests[0].socket.destroyed).toBe(true), { timeout: 30_000 });
});

test('a list price is at hand when the first call is abandoned', async () => {
  const controller = new AbortController();
  const fetch = async (_, { signal }) => {
    controller.abort();
    signal.throwIfAborted();
  };
  const context = askContext({ signal: controller.signal });
  await thrownBy(callOf(openaiModel({ model: 'gpt-5-mini', apiKey: 'dummy', fetch }))({}, context));
  expect(context.usages).toEqual([
    { inputTokens: 3, outputTokens: 0, usd: expect.closeTo(7.5e-7, 9), estimated: true },
  ]);
});

test("Node's own limits on silence do not end a call", async () => {
  const usual = getGlobalDispatcher();
  onTestFinished(() => setGlobalDispatcher(usual));
  setGlobalDispatcher(new Agent({ headersTimeout: 1, bodyTimeout: 1 }));
  const answers = [];
  const { baseURL, requests } = await chatServer(() => new Promise((resolve) => answers.push(resolve)));
  const reply = callOf(openaiModel({ model: 'm', baseURL }))();
  await vi.waitFor(() => expect(requests).toHaveLength(1), { timeout: 30_000 });
  const later = await thrownBy(fetch(baseURL, { method: 'POST', body: '{}' }));
  expect(later.cause.code).toBe('UND_ERR_HEADERS_TIMEOUT');
  answers[0]('Done');
  expect(await reply).toBe('Done');
});

const onlyResponses =
  (refusal, reply) =>
  ({ url }) =>
    url === '/v1/responses' ? reply : refusal;
const elsewhere = 'This model is only supported in v1/responses and not in v1/chat/completions.';

test.each([
  ['OpenAI', failure(404, { message: elsewhere, param: 'model' })],
  ['Azure', failure(400, { message: 'The chatCompletion operation does not work with the specified model.' })],
  ['a server with no such route', raw(404, 'Not Found')],
])('a model that %s serves only over the Responses API is found there, once', async (_, refusal) => {
  const reply = events(responsesEvents('Done', { commentary: '<answer>Not yet</answer>' }));
  const options = { maxOutputTokens: 99, body: { reasoning_effort: 'low' } };
  const { call, requests } = await served(onlyResponses(refusal, reply), options);
  const context = askContext();
  const schema = { type: 'object', additionalProperties: false };
  expect([await call({}, context), await call({ schema })]).toEqual(['Done', 'Done']);
  expect(requests.map(({ url }) => url)).toEqual(['/v1/chat/completions', '/v1/responses', '/v1/responses']);
  expect(context.usages).toEqual([{ inputTokens: 1000, outputTokens: 50, cachedTokens: 600, cacheWriteTokens: 300 }]);
  expect(requests[1].body).toEqual({
    model: 'm',
    input: [
      { role: 'system', content: 'Rules' },
      { role: 'user', content: 'Goal' },
    ],
    max_output_tokens: 99,
    reasoning: { effort: 'low' },
    store: false,
    stream: true,
  });
  expect(requests[2].body.text).toEqual({ format: { type: 'json_schema', name: 'reply', strict: true, schema } });
});

test('when neither API is there, the first answer is shown and nothing is remembered', async () => {
  const { call, requests } = await served(({ url }) => raw(404, `No ${url}`));
  expect((await thrownBy(call())).message).toMatch(/No \/v1\/chat\/completions.*most end in \/v1/);
  await thrownBy(call());
  expect(requests[2].url).toBe('/v1/chat/completions');
});

test('a URL that ends in /responses chooses that API', async () => {
  const { baseURL, requests } = await chatServer([events(responsesEvents('Done'))]);
  await callOf(openaiModel({ model: 'm', baseURL: `${baseURL}/responses` }))();
  expect(requests.map(({ url }) => url)).toEqual(['/v1/responses']);
});

const all = responsesEvents('Done', { commentary: 'Hm' });
const ending = (type, response) => events([...all.slice(0, -1), { type: `response.${type}`, response }]);

test.each([
  ['one JSON body', raw(200, all.at(-1).response)],
  ['only its last event', events(all.slice(-1))],
])('a response that comes as %s is read, without its commentary', async (_, reply) => {
  expect(await (await served([reply], { api: 'responses' })).call()).toBe('Done');
});

test.each([
  ['ends early', events(all.slice(0, -1)), 'transient', 'broke off'],
  ['hits the cap', ending('incomplete', { incomplete_details: { reason: 'max_output_tokens' } }), 'truncated', 'cut'],
  ['is filtered', ending('incomplete', { incomplete_details: { reason: 'content_filter' } }), 'refused', 'filter'],
  ['is incomplete', ending('incomplete', {}), 'transient', '(incomplete)'],
  ['fails', ending('failed', { error: { code: 'server_error', message: 'Died' } }), 'transient', 'Died'],
  ['has no quota', events([{ type: 'error', code: 'insufficient_quota', message: 'Pay' }]), 'blocked', 'Add credit'],
  ['overflows', events([{ type: 'error', error: { code: 'context_length_exceeded' } }]), 'blocked', 'too long'],
  ['is a refusal', events([{ type: 'response.refusal.delta', delta: 'I cannot' }, all.at(-1)]), 'refused', 'I cannot'],
  ['is still queued', raw(200, { ...all.at(-1).response, status: 'queued' }), 'transient', '(queued)'],
])('a response that %s is sorted', async (_, reply, kind, words) => {
  const { call } = await served([reply], { api: 'responses' });
  expect(await thrownBy(call())).toMatchObject({ kind, message: expect.stringContaining(words) });
});

test("a model's answer is streamed as the server sends it, without its reasoning, and taken back if it breaks off", async () => {
  const { open, opened } = gate();
  const pieces = (...texts) => texts.map((content) => chunk({ content }));
  async function* whole() {
    yield* [chunk({ reasoning_content: '<answer>Secret' }), ...pieces('Secret.\n<ans', 'wer>Hello')];
    await opened;
    yield* [...pieces(' there</', 'answer>'), chunk({}, 'stop')];
  }
  const { baseURL } = await chatServer([
    '<plan>return "Secret"</plan>',
    events(pieces('<answer>Hel')),
    events(whole()),
  ]);
  const agent = createAgent({ model: openaiModel({ baseURL, model: 'm' }), tools: {}, retry: { baseMs: 1 } });
  const parts = [];
  for await (const { type, text } of agent.stream('Greet')) {
    parts.push(text ?? type);
    if (text === 'Hello') open();
  }
  expect(parts).toEqual(['start', 'Hel', 'reset', 'Hello', ' there', 'result']);
});
