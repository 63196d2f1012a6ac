import { expect, test } from 'vitest';
import { classify } from '../../src/tools/faults.js';
import { toolError } from '../../src/tools/mcp/tool-error.js';

const faultOf = (text, input = {}, data = undefined) =>
  classify(toolError(text, data, { tool: 'pay', input }), 0, false);

test.each([
  'Error: upstream timed out after 30 s',
  'timeout of 5000ms exceeded',
  'MCP error -32001: Request timed out',
  'Error executing tool pay: httpx.ReadTimeout',
  'connect ETIMEDOUT 10.0.0.1:443',
  'Post "https://api.example.com/v1/pay": context deadline exceeded',
  'read tcp 10.0.0.1:5000: i/o timeout',
  'fetch failed',
  'read ECONNRESET',
  'socket hang up',
  "('Connection aborted.', RemoteDisconnected('Remote end closed connection without response'))",
  'Connection terminated unexpectedly',
  'Request failed with status code 502',
  'failed to create issue: POST https://api.github.com/repos/a/b/issues: 502  []',
  "Server error '503 Service Unavailable' for url 'https://api.example.com'",
  'HTTP/1.1 520',
  '{"error":{"url":"https://api.example.com/pay","status":500}}',
  'API error (504)',
  '500 from the bank',
  'Rate limit exceeded after HTTP 503',
])('"%s" is a lost call', (text) => expect(faultOf(text).kind).toBe('lost'));

test.each([
  'HTTP 409: a request with this key is in progress',
  'Stripe said 409 Conflict',
  'upstream returned 499',
  'The worker crashed',
  'Error executing tool pay',
  'Error executing tool pay: ',
  "Error calling tool 'pay'",
  'panic: runtime error: index out of range',
  "Cannot read properties of undefined (reading 'id')",
  'MCP error -32603: Internal error',
  'MCP error -32602: Output validation error: Invalid structured content for tool pay',
])('"%s" has an unknown outcome', (text) => expect(['lost', 'threw']).toContain(faultOf(text).kind));

test.each([
  ['Your card was declined'],
  ['Error executing tool pay: card declined'],
  ['Order 500 not found'],
  ['Amount 503 is over the limit of 500'],
  ['Error: 500 characters at most'],
  ['Request failed with status code 402'],
  ['GET https://api.example.com/orders/500/timeout: 404 Not Found'],
  ["ENOENT: no such file or directory, open '/srv/timed out/error 500'"],
  ['File not found: /var/log/500/timeout.log'],
  ['File not found: C:\\crash\\502'],
  ['No file named timeout.txt'],
  ['timeout must be positive'],
  ['Invalid timeout: -1'],
  ['No issue is titled Login timed out (502)', { title: 'Login timed out (502)' }],
  ["No label 'crash'", { labels: ['crash'] }],
  // Another tool's refusal, passed on by a handler that has run.
  ['MCP error -32602: Input validation error: Invalid arguments for tool notify: no address'],
])('"%s" is a reported failure', (text, input) => {
  expect(faultOf(text, input)).toMatchObject({ kind: 'reported', error: { message: text } });
  expect(faultOf(text, input).transient).toBeFalsy();
});

test.each([
  'MCP error -32602: Input validation error: Invalid arguments for tool pay: timeout: expected number',
  'MCP error -32602: Tool pay not found',
  "Input validation error: 'cents' is a required property",
  'Error executing tool pay: 1 validation error for payArguments\ncents\n  Field required',
  '2 validation errors for call[pay]\ncents',
])('"%s" had no effect', (text) => expect(faultOf(text).kind).toBe('refused'));

test('an argument does not hide the same word of the server, and structured content counts too', () => {
  expect(faultOf('Request timeout', { query: 'timeout' }).kind).toBe('lost');
  expect(faultOf('Failed', {}, { statusCode: 504 }).kind).toBe('lost');
});

test.each([
  ['API rate limit exceeded', undefined],
  ['HTTP 429. Retry after 2 seconds', 2000],
  ['403: secondary rate limit, try again in 1 minute', 60_000],
  ['Throttled. Try again in 250ms', 250],
])('"%s" may pass', (text, retryAfterMs) => {
  const fault = faultOf(text);
  expect([fault.kind, fault.transient, fault.retryAfterMs]).toEqual(['reported', true, retryAfterMs]);
});
