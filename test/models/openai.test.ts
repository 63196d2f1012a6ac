import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { openaiModel } from '../../src/models/openai.js';
import { askForJson as ask, askContext, thrownBy } from './asking.js';
import { chatServer, completion, failure, raw, strictFaults } from './chat-server.js';

const done = 'Done';

beforeEach(() => {
  for (const name of Object.keys(process.env)) if (name.startsWith('OPENAI_')) vi.stubEnv(name, undefined);
});
afterEach(() => vi.unstubAllEnvs());

async function served(script, options = {}) {
  const { baseURL, requests, close } = await chatServer(script);
  return { model: openaiModel({ model: 'm', baseURL, ...options }), baseURL, requests, close };
}

/** What a model would send to a host that no test may reach. */
async function intercepted(options, context = askContext()) {
  const fetch = vi.fn(async () => Response.json(completion(done).body));
  await ask(openaiModel({ model: 'gpt-5-mini', ...options, fetch }), context);
  const [url, { headers, body }] = fetch.mock.calls[0];
  return { url, headers: Object.fromEntries(headers), body: JSON.parse(body) };
}

test('the test server knows a schema that is not strict', () => {
  const loose = {
    type: 'object',
    properties: { a: { type: 'object' }, b: {} },
    required: ['a'],
    additionalProperties: false,
  };
  expect(strictFaults(loose)).toEqual([
    'additionalProperties must be false',
    '"b" must be required',
    'a value has no type',
  ]);
});

test('a local server needs no key, and gets only what the user set', async () => {
  const { model, requests } = await served([done]);
  expect(await ask(model)).toBe('Done');
  expect(Object.keys(requests[0].body)).toEqual(['model', 'messages', 'response_format', 'stream', 'stream_options']);
  expect(requests[0].headers.authorization).toBeUndefined();
});

test("settings are sent under the server's names", async () => {
  const options = {
    apiKey: 'key-1234\n',
    maxOutputTokens: 500,
    temperature: 0,
    body: { seed: 1 },
    headers: { 'X-Team': 'a' },
  };
  const local = await intercepted({ ...options, baseURL: 'http://localhost:1/v1/chat/completions?api-version=3' });
  expect(local).toMatchObject({
    url: 'http://localhost:1/v1/chat/completions?api-version=3',
    headers: { authorization: 'Bearer key-1234', 'x-team': 'a' },
    body: { max_tokens: 500, temperature: 0, seed: 1 },
  });
  expect((await intercepted(options)).body).toMatchObject({ max_completion_tokens: 500 });
});

test('a server that asks for max_completion_tokens gets it from then on', async () => {
  const refusal = failure(400, {
    message: "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.",
  });
  const { model, requests } = await served(({ body }) => (body.max_tokens ? refusal : done), { maxOutputTokens: 9 });
  await ask(model);
  await ask(model);
  expect(requests.map(({ body }) => body.max_completion_tokens)).toEqual([undefined, 9, 9]);
});

function stubCredentials() {
  vi.stubEnv('OPENAI_API_KEY', 'secret-key');
  vi.stubEnv('OPENAI_ADMIN_KEY', 'secret-admin');
  vi.stubEnv('OPENAI_ORG_ID', 'secret-org');
  vi.stubEnv('OPENAI_PROJECT_ID', 'secret-project');
  vi.stubEnv('OPENAI_CUSTOM_HEADERS', 'X-Proxy: secret-header');
}

test("the environment's credentials go to OpenAI, and to no other host", async () => {
  stubCredentials();
  expect(await intercepted({})).toMatchObject({
    url: 'https://api.openai.com/v1/chat/completions',
    headers: {
      authorization: 'Bearer secret-key',
      'openai-organization': 'secret-org',
      'openai-project': 'secret-project',
    },
  });
  for (const baseURL of ['https://api.openai.com.example/v1', 'http://api.openai.com/v1']) {
    expect(JSON.stringify(await intercepted({ baseURL }))).not.toContain('secret');
  }
  const { model, requests } = await served([done], { apiKey: 'mine' });
  await ask(model);
  expect(JSON.stringify(requests[0].headers)).not.toContain('secret');
});

test('with OPENAI_BASE_URL set they go to that server, and not even to OpenAI', async () => {
  stubCredentials();
  const { baseURL, requests } = await chatServer([done]);
  vi.stubEnv('OPENAI_BASE_URL', baseURL);
  await ask(openaiModel({ model: 'm' }));
  expect(requests[0].headers.authorization).toBe('Bearer secret-key');
  expect(JSON.stringify(await intercepted({ baseURL: 'http://127.0.0.1:1/v1' }))).not.toContain('secret');
  expect((await thrownBy(intercepted({ baseURL: 'https://api.openai.com/v1' }))).message).toContain(
    'only to OPENAI_BASE_URL',
  );
});

test('with no key nothing is sent to OpenAI, and a key that is set later is used', async () => {
  const fetch = vi.fn(async () => Response.json(completion(done).body));
  const model = openaiModel({ model: 'm', fetch });
  expect(await thrownBy(ask(model))).toMatchObject({
    kind: 'blocked',
    message: expect.stringContaining('Set OPENAI_API_KEY'),
  });
  expect(fetch).not.toHaveBeenCalled();
  vi.stubEnv('OPENAI_API_KEY', 'later');
  expect(await ask(model)).toBe('Done');
});

test('a redirect is not followed', async () => {
  const other = await chatServer([done]);
  const { model } = await served([raw(307, '', { location: `${other.baseURL}/chat/completions` })]);
  expect(await thrownBy(ask(model))).toMatchObject({ kind: 'blocked', message: expect.stringContaining('redirect') });
  expect(other.requests).toEqual([]);
});

test.each([
  ['an error', (echo) => failure(401, { message: echo })],
  ['a page', (echo) => raw(502, `<p>${echo}</p>`)],
  ['a 200', (echo) => raw(200, { error: { message: echo } })],
  ['a refusal', (echo) => completion(null, { message: { refusal: echo } })],
])('keys echoed in %s are kept out of every report', async (_, reply) => {
  const echo = ({ headers }) => reply(`Bad ${headers.authorization}, ${headers['api-key']} or sk-proj-hush****hush`);
  const { model } = await served(echo, { apiKey: 'hush-hush', headers: { 'api-key': 'more-hush' } });
  const context = askContext();
  const error = await thrownBy(ask(model, context));
  expect(error.message).toContain('Bad Bearer [redacted]');
  expect(JSON.stringify([error.stack, error, error.cause, context.exchanges, model])).not.toContain('hush');
});

test('the format falls back twice within one call, and is remembered', async () => {
  const refusal = failure(400, { message: 'This response_format type is unavailable now' });
  const { model, requests } = await served(({ body }) => (body.response_format ? refusal : done));
  const context = askContext();
  await ask(model, context);
  await ask(model);
  expect(requests.map(({ body }) => body.response_format?.type)).toEqual([
    'json_schema',
    'json_object',
    undefined,
    undefined,
  ]);
  expect(context.usages).toHaveLength(1);
});

test('a format that the user chose is kept to', async () => {
  const { model, requests } = await served([failure(400, { message: 'No response_format' })], {
    format: 'json_object',
  });
  expect((await thrownBy(ask(model))).kind).toBe('blocked');
  expect(requests.map(({ body }) => body.response_format)).toEqual([{ type: 'json_object' }]);
});

test.each([
  ['a bad key', failure(401, { message: 'No' }), 'blocked', 'Check the API key'],
  ['a wrong model', failure(404, 'model "m" not found'), 'blocked', 'model "m" not found'],
  ['another 400', raw(400, { object: 'error', message: 'Bad seed' }), 'blocked', 'Bad seed'],
  ['no balance', failure(402, { message: 'Insufficient Balance' }), 'blocked', 'Add credit'],
  ['a spend limit', failure(429, { code: 'project_spend_limit_exceeded' }), 'blocked', 'Add credit'],
  [
    'a passing 429 that speaks of quota',
    failure(429, { message: 'Check your quota and billing', code: 'slow_down' }),
    'transient',
    '429',
  ],
  ['an error in a list', raw(503, [{ error: { message: 'Overloaded' } }]), 'transient', 'Overloaded'],
  ['a 200 that holds a 429', raw(200, { error: { code: 429, message: 'Upstream' } }), 'transient', 'Upstream'],
  ['a 200 that holds a 402', raw(200, { error: { code: 402, message: 'Pay' } }), 'blocked', 'Pay'],
  ['a 200 that is a page', raw(200, '<html>', { 'content-type': 'text/html' }), 'transient', '/v1'],
  ['a 200 that is cut off', raw(200, '{"choices":['), 'transient', 'no finished'],
  ['a 200 with no choices', raw(200, { choices: [] }), 'transient', 'no finished'],
  ['a reply that broke off', completion(done, { finish: 'error' }), 'transient', 'broke off its reply (error)'],
  ['a refusal', completion(null, { message: { refusal: 'I cannot' } }), 'refused', 'I cannot'],
  ['a filtered reply', completion(done, { finish: 'content_filter' }), 'refused', 'refused'],
  ['a filtered prompt', failure(400, { code: 'content_filter', message: 'Filtered' }), 'refused', 'Filtered'],
  ['an overflow', failure(400, { type: 'exceed_context_size_error', message: 'x' }), 'blocked', 'too long'],
  [
    'an overflow with no code',
    failure(400, { message: 'With this schema, maximum context length is 8' }),
    'blocked',
    'too long',
  ],
])('%s is sorted after one request', async (_, reply, kind, words) => {
  const { model, requests } = await served([reply]);
  const context = askContext();
  expect(await thrownBy(ask(model, context))).toMatchObject({ kind, message: expect.stringContaining(words) });
  expect([requests.length, context.usages.length, context.exchanges.length]).toEqual([1, 1, 1]);
});

test.each([
  [{ 'retry-after': '2' }, { kind: 'transient', retryAfterMs: 2000 }],
  [
    { 'retry-after': '2', 'retry-after-ms': '1500' },
    { kind: 'transient', retryAfterMs: 1500 },
  ],
  [{ 'retry-after': 'soon' }, { kind: 'transient', retryAfterMs: undefined }],
  [{ 'retry-after': 'Fri, 01 Jan 2100 00:00:00 GMT' }, { kind: 'blocked' }],
])('a 429 with %j gives %j', async (headers, expected) => {
  const { model } = await served([failure(429, { message: 'Slow down' }, headers)]);
  expect(await thrownBy(ask(model))).toMatchObject(expected);
});

test('a server that is down, or hangs up, is a passing fault', async () => {
  const { model, close } = await served(({ socket }) => socket.destroy() && done);
  expect((await thrownBy(ask(model))).kind).toBe('transient');
  close();
  expect(await thrownBy(ask(model))).toMatchObject({
    kind: 'transient',
    message: expect.stringContaining('ECONNREFUSED'),
  });
});

test('the signal ends a call that the server never answers', async () => {
  const controller = new AbortController();
  const { model } = await served(() => new Promise(() => controller.abort('stop')));
  expect(await thrownBy(ask(model, askContext({ signal: controller.signal })))).toBe('stop');
});

test('text parts are joined, thinking is counted, and cached tokens are priced', async () => {
  const usage = {
    prompt_tokens: 1000,
    completion_tokens: 10,
    total_tokens: 1100,
    prompt_tokens_details: { cached_tokens: 600 },
  };
  const content = [
    { type: 'thinking', text: 'Hm' },
    { type: 'text', text: done },
  ];
  const price = { inputPerMillion: 10, cachedInputPerMillion: 1, outputPerMillion: 20 };
  const { model } = await served([completion(null, { usage, message: { content } })], { price });
  const context = askContext();
  expect(await ask(model, context)).toBe('Done');
  expect(context.usages).toEqual([{ inputTokens: 1000, outputTokens: 100, cachedTokens: 600, usd: 0.0066 }]);
});

test("list prices apply only to the seller's own host, and the user's price wins", async () => {
  const cost = (options) =>
    openaiModel({ model: 'gpt-5-mini', ...options }).cost({ inputTokens: 1e6, outputTokens: 0 });
  expect(await cost({})).toBe(0.25);
  expect(await cost({ price: { inputPerMillion: 0, outputPerMillion: 0 } })).toBe(0);
  const hasPrice = (model, baseURL) => openaiModel({ model, baseURL }).hasPrice();
  expect(await hasPrice('deepseek-chat', 'https://api.deepseek.com')).toBe(true);
  expect(await hasPrice('deepseek-r1:8b', 'http://localhost:11434/v1')).toBe(false);
  expect(await hasPrice('gpt-5-mini', 'https://llm.example/v1')).toBe(false);
  expect(await hasPrice('no-such-model')).toBe(false);
});

test.each([
  ['gpt-5-mini', 'must be an object'],
  [{}, '"model" must be'],
  [{ model: 'm', baseUrl: 'x' }, 'no option "baseUrl". The options are: model, baseURL'],
  [{ model: 'm', baseURL: 'localhost:11434' }, 'http or https URL'],
  [{ model: 'm', baseURL: 'https://me:hush@llm.example' }, 'must not hold'],
  [{ model: 'm', apiKey: 'hush\nhush' }, '"apiKey" must be'],
  [{ model: 'm', price: { input: 1, output: 2 } }, 'inputPerMillion'],
  [{ model: 'm', body: { stream: true } }, '"body" must be'],
  [{ model: 'm', headers: new Headers({ a: 'hush' }) }, 'plain object'],
])('bad options are refused by name, without their values (%#)', async (options, words) => {
  const error = await thrownBy((async () => openaiModel(options))());
  expect(error).toMatchObject({ code: 'invalid-options', message: expect.stringContaining(words) });
  expect(error.message).not.toContain('hush');
});
