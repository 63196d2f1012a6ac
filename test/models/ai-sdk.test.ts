import {
  APICallError,
  defaultSettingsMiddleware,
  LoadAPIKeyError,
  simulateReadableStream,
  wrapLanguageModel,
} from 'ai';
import { MockLanguageModelV3, MockLanguageModelV4 } from 'ai/test';
import { expect, test } from 'vitest';
import { aiSdkModel } from '../../src/models/ai-sdk.js';
import { askContext, askForJson, thrownBy } from './asking.js';

const text = 'Done';
const generated = (more = {}) => ({
  content: [
    { type: 'reasoning', text: 'Hm' },
    { type: 'text', text },
  ],
  finishReason: { unified: 'stop', raw: 'end_turn' },
  usage: { inputTokens: { total: 900, cacheRead: 800 }, outputTokens: { total: 50 } },
  warnings: [],
  ...more,
});
const ask = (model, options = {}, context = askContext()) => askForJson(aiSdkModel(model, options), context);
const apiError = (statusCode, error, responseHeaders = {}) =>
  new APICallError({
    message: 'Failed',
    url: '',
    requestBodyValues: {},
    statusCode,
    responseHeaders,
    responseBody: JSON.stringify({ error }),
  });

test.each([MockLanguageModelV3, MockLanguageModelV4])(
  'a model of the real package replies, with its usage (%#)',
  async (Mock) => {
    const model = new Mock({ doGenerate: generated() });
    const context = askContext();
    expect(await ask(model, {}, context)).toBe('Done');
    expect(context.usages).toEqual([{ inputTokens: 900, outputTokens: 50, cachedTokens: 800 }]);
    expect(model.doGenerateCalls).toEqual([
      {
        prompt: [
          { role: 'system', content: 'Rules' },
          { role: 'user', content: [{ type: 'text', text: 'Goal, in JSON' }] },
        ],
        responseFormat: { type: 'json', name: 'reply', schema: expect.objectContaining({ type: 'object' }) },
        abortSignal: context.signal,
      },
    ]);
  },
);

test('a version 2 model has flat usage and a plain finish reason', async () => {
  const result = generated({
    finishReason: 'length',
    usage: { inputTokens: 900, outputTokens: 50, totalTokens: 1000 },
  });
  const context = askContext();
  const model = { specificationVersion: 'v2', provider: 'p', modelId: 'm', doGenerate: async () => result };
  expect((await thrownBy(ask(model, {}, context))).kind).toBe('truncated');
  expect(context.usages).toEqual([{ inputTokens: 900, outputTokens: 100 }]);
});

test('middleware and options reach the provider, and its chosen text is preferred', async () => {
  const model = new MockLanguageModelV4({
    doGenerate: generated({ structuredOutputText: 'Final' }),
  });
  const wrapped = wrapLanguageModel({ model, middleware: defaultSettingsMiddleware({ settings: { seed: 7 } }) });
  const options = { temperature: 0, maxOutputTokens: 99, providerOptions: { p: { a: 1 } } };
  expect(await ask(wrapped, options)).toBe('Final');
  expect(model.doGenerateCalls[0]).toMatchObject({ ...options, seed: 7 });
});

test('a provider that refuses the schema is asked for plain JSON', async () => {
  const doGenerate = async ({ responseFormat }) =>
    responseFormat.schema ? Promise.reject(apiError(400, { message: 'No json_schema' })) : generated();
  expect(await ask(new MockLanguageModelV4({ doGenerate }))).toBe('Done');
});

test.each([
  [apiError(429, { message: 'Slow' }, { 'retry-after': '3' }), { kind: 'transient', retryAfterMs: 3000 }],
  [apiError(429, { type: 'insufficient_quota' }), { kind: 'blocked' }],
  [apiError(529, { message: 'Overloaded' }), { kind: 'transient' }],
  [apiError(401, { message: 'Bad key hush' }), { kind: 'blocked', message: expect.not.stringContaining('hush') }],
  [apiError(400, { message: 'prompt is too long' }), { message: expect.stringContaining('larger context') }],
  [
    new APICallError({ message: 'Cannot connect', url: '', requestBodyValues: {}, isRetryable: true }),
    { kind: 'transient' },
  ],
  [
    new LoadAPIKeyError({ message: 'Set the key' }),
    { kind: 'blocked', message: expect.stringContaining('Set the key') },
  ],
])("a provider's error is sorted after one call (%#)", async (error, expected) => {
  const model = new MockLanguageModelV4({ doGenerate: () => Promise.reject(error) });
  expect(await thrownBy(ask(model))).toMatchObject(expected);
  expect(model.doGenerateCalls).toHaveLength(1);
});

test('list prices apply only to a known provider', async () => {
  const hasPrice = (provider, modelId) => aiSdkModel(new MockLanguageModelV4({ provider, modelId })).hasPrice();
  expect(await hasPrice('anthropic.messages', 'claude-sonnet-4-5')).toBe(true);
  expect(await hasPrice('ollama.chat', 'deepseek-r1:8b')).toBe(false);
  expect(await hasPrice('openai-compatible.chat', 'gpt-5-mini')).toBe(false);
});

test("Vertex is told apart from Gemini's own API, and priced as Google", async () => {
  const model = aiSdkModel(new MockLanguageModelV4({ provider: 'google.vertex.chat', modelId: 'gemini-2.5-flash' }));
  expect([model.provider, await model.hasPrice()]).toEqual(['vertex', true]);
});

test('an id, or a model of an older specification, is refused', () => {
  expect(() => aiSdkModel('openai/gpt-5-mini')).toThrow(/gateway/);
  expect(() => aiSdkModel({ specificationVersion: 'v1', doGenerate() {} })).toThrow(/v2, v3, v4/);
});

test("version 2 of Anthropic's provider leaves the cache out of the input, and ends a broken stream as unknown", async () => {
  const usage = { inputTokens: 100, outputTokens: 50, totalTokens: 150, cachedInputTokens: 600 };
  const finish = { type: 'finish', usage, providerMetadata: { anthropic: { cacheCreationInputTokens: 300 } } };
  const finishing = (finishReason) => ({
    specificationVersion: 'v2',
    provider: 'p',
    modelId: 'm',
    doGenerate() {},
    doStream: async () => ({
      stream: simulateReadableStream({
        chunks: [
          { type: 'text-delta', id: '0', delta: text },
          { ...finish, finishReason },
        ],
      }),
    }),
  });
  const context = askContext();
  await ask(finishing('stop'), {}, context);
  expect(context.usages).toEqual([{ inputTokens: 1000, outputTokens: 50, cachedTokens: 600, cacheWriteTokens: 300 }]);
  expect((await thrownBy(ask(finishing('unknown')))).kind).toBe('transient');
});
