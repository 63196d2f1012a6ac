import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { createServer, get } from 'node:http';
import fc from 'fast-check';
import OpenAI from 'openai';
import pTimeout from 'p-timeout';
import { afterAll, expect, test } from 'vitest';
import { classify, failureOf, NoEffectError } from '../../src/tools/faults.js';

const server = createServer((request, response) => {
  if (request.url?.startsWith('/drop')) request.socket.destroy();
  else if (request.url === '/half') response.write('half', () => request.socket.destroy());
  else if (request.url !== '/hang') response.writeHead(429, { 'Retry-After': '2' }).end('{"error":{"message":"Slow"}}');
}).listen(0, '127.0.0.1');
await once(server, 'listening');
const url = `http://127.0.0.1:${server.address().port}`;
afterAll(() => {
  server.closeAllConnections();
  server.close();
});

const now = Date.UTC(2030, 0, 1);
const error = (fields) => Object.assign(new Error('failed'), fields);
const thrownBy = async (call) => {
  try {
    await call();
  } catch (thrown) {
    return thrown;
  }
  throw new Error('It did not throw');
};
const sorted = (thrown) => {
  const { error: _, ...fault } = classify(thrown, now);
  return fault;
};

test.each([
  ['NoEffectError', new NoEffectError('Sold out'), { kind: 'refused' }],
  ['a transient one', new NoEffectError('Busy', { transient: true }), { kind: 'refused', transient: true }],
  [
    'one with a wait',
    new NoEffectError('Busy', { retryAfterMs: 5 }),
    { kind: 'refused', transient: true, retryAfterMs: 5 },
  ],
  ['one caused by a timeout', new NoEffectError('No', { cause: error({ code: 'ETIMEDOUT' }) }), { kind: 'refused' }],
  ['429', error({ status: 429 }), { kind: 'refused', transient: true }],
  ['404', error({ statusCode: 404 }), { kind: 'refused' }],
  ['408', error({ response: { status: 408 } }), { kind: 'lost' }],
  ['503 as a plain object', { status: 503, headers: { 'Retry-After': 1 } }, { kind: 'lost', retryAfterMs: 1000 }],
  ["axios's timeout", error({ code: 'ECONNABORTED' }), { kind: 'lost' }],
  [
    'a wrapped reset',
    new Error('a', { cause: new Error('b', { cause: error({ code: 'ECONNRESET' }) }) }),
    { kind: 'lost' },
  ],
  ['a wrapped refusal', new Error('a', { cause: new NoEffectError('b') }), { kind: 'threw' }],
  ['a wrapped 404', new Error('a', { cause: error({ status: 404 }) }), { kind: 'threw' }],
  ['a bug', new TypeError('x is not a function'), { kind: 'threw' }],
  ['null', null, { kind: 'threw' }],
])('%s is sorted by what it says of the effect', (_name, thrown, fault) => {
  expect(sorted(thrown)).toEqual(fault);
});

test.each([
  ['a dropped fetch', () => fetch(`${url}/drop`)],
  ['a body cut short', async () => (await fetch(`${url}/half`)).text()],
  ['a fetch that times out', () => fetch(`${url}/hang`, { signal: AbortSignal.timeout(10) })],
  ["Node's own client", () => once(get(`${url}/drop`), 'response')],
  ['p-timeout', () => pTimeout(new Promise(() => {}), { milliseconds: 1 })],
  ['an SDK', () => new OpenAI({ apiKey: 'k', baseURL: `${url}/drop`, maxRetries: 0 }).models.list()],
])('%s is a lost call', async (_name, call) => {
  expect(sorted(await thrownBy(call))).toEqual({ kind: 'lost' });
});

test("a child process's exit status is not an HTTP status", async () => {
  const fault = classify(await thrownBy(() => execFileSync(process.execPath, ['-e', 'process.exit(3)'])), now);
  expect([fault.kind, fault.error.status]).toEqual(['threw', undefined]);
});

test("a thrown Response and an SDK's error give their Retry-After", async () => {
  const sdk = await thrownBy(() => new OpenAI({ apiKey: 'k', baseURL: url, maxRetries: 0 }).models.list());
  for (const thrown of [await fetch(url), sdk]) {
    expect(sorted(thrown)).toEqual({ kind: 'refused', transient: true, retryAfterMs: 2000 });
  }
});

test.each([
  [{ 'retry-after': 'Tue, 01 Jan 2030 00:00:07 GMT' }, 7000],
  [{ 'retry-after': 'Tue Jan  1 00:00:07 2030' }, 7000],
  [{ 'retry-after': 'Mon, 01 Jan 2029 00:00:00 GMT' }, 0],
  [{ 'retry-after': ['0.5'] }, 500],
  [new Headers({ 'retry-after': '2', 'retry-after-ms': '1500' }), 1500],
  [{ 'retry-after': 'soon' }, undefined],
  [{ 'retry-after': '' }, undefined],
])('the headers %j ask for %s ms', (headers, wait) => {
  expect(classify(error({ response: { status: 429, headers } }), now).retryAfterMs).toBe(wait);
});

test('a failure keeps the body, own fields and cause, and no stack or credential', () => {
  const config = { url: '/book', headers: { Authorization: 'Bearer sk-secret-1' }, auth: { password: 'sk-secret-2' } };
  const thrown = Object.assign(
    new Error('GET https://me:sk-secret-3@a.test/x?api_key=sk-secret-4&page=2', { cause: new Error('root') }),
    {
      name: 'AxiosError',
      code: 'ERR_BAD_REQUEST',
      offer: 'o1',
      config,
      request: { _header: 'Authorization: Bearer sk-secret-1' },
      response: {
        status: 422,
        data: { problem: 'Basic economy is full', echo: 'Bearer sk-secret-1', accessToken: 'sk-secret-5' },
        headers: { 'set-cookie': 'sk-secret-6' },
        config,
      },
      toJSON: () => ({ config }),
    },
  );
  expect(failureOf(thrown)).toEqual({
    message: 'GET https://[redacted]@a.test/x?api_key=[redacted]&page=2',
    name: 'AxiosError',
    code: 'ERR_BAD_REQUEST',
    status: 422,
    details: {
      offer: 'o1',
      cause: { name: 'Error', message: 'root' },
      response: {
        status: 422,
        data: { problem: 'Basic economy is full', echo: 'Bearer [redacted]', accessToken: '[redacted]' },
      },
    },
  });
});

test('a huge error is bounded, and keeps its small fields', () => {
  const failure = failureOf(Object.assign(new Error('x'.repeat(5e6)), { body: 'y'.repeat(5e6), seat: '4A' }));
  expect(JSON.stringify(failure).length).toBeLessThan(32_000);
  expect(failure.details.seat).toBe('4A');
});

test('whatever is thrown gives a message', () => {
  const hostile = new Proxy({}, { get: () => JSON.parse('{'), getPrototypeOf: () => JSON.parse('{') });
  const loop = error({});
  loop.cause = loop;
  const check = (thrown) => expect(classify(thrown, now).error.message).toMatch(/./s);
  for (const thrown of [hostile, loop, Symbol('s'), new Error(''), Object.create(null)]) check(thrown);
  fc.assert(
    fc.property(fc.anything({ withBigInt: true }), (thrown) => void check(thrown)),
    { seed: 1 },
  );
});
