// Real clients that retry and follow redirects by themselves, so that the status they throw is of a later request.
import { SendMessageCommand, SQSClient } from '@aws-sdk/client-sqs';
import axios from 'axios';
import axiosRetry from 'axios-retry';
import got from 'got';
import ky from 'ky';
import Stripe from 'stripe';
import { describe, expect, test } from 'vitest';
import { agentWith, plan, statuses, step } from '../agent/kit.js';
import { provider, tool } from './provider.js';

process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED = 'true';

const queue = ({ url }, key, maxAttempts = 3) =>
  new SQSClient({
    endpoint: url,
    region: 'us-east-1',
    defaultsMode: 'standard',
    credentials: { accessKeyId: 'dummy', secretAccessKey: 'dummy' },
    maxAttempts,
    md5: false,
  }).send(new SendMessageCommand({ QueueUrl: `${url}/queue`, MessageBody: `key=${key}` }));

const clients = {
  stripe: ({ port }, key) =>
    new Stripe('sk_test_dummy', { host: '127.0.0.1', port, protocol: 'http', telemetry: false }).charges.create({
      amount: 500,
      description: `key=${key}`,
    }),
  aws: queue,
  got: ({ url }, key) => got.put(url, { searchParams: { key }, retry: { backoffLimit: 1, noise: 0 } }).json(),
  ky: ({ url }, key) => ky.put(url, { searchParams: { key }, retry: { backoffLimit: 1 } }).json(),
  async axios({ url }, key) {
    const client = axios.create({ proxy: false });
    axiosRetry(client);
    return (await client.put(url, {}, { params: { key } })).data;
  },
  fetch: ({ send }, key) => send('POST', '/', { key }),
};

const turnedDown = (message) => ({ __type: 'InvalidMessageContents', message, error: { type: 'card_error', message } });
const losesFirstReply = ({ n, commit }) => (n === 1 ? commit() && 'drop' : [400, turnedDown('Already there')]);

function payWith(client, api, more, decisions = []) {
  const pay = tool('write', (_input, { key }) => clients[client](api, key), more);
  return agentWith({ pay }, [plan(step('s1', 'pay')), ...decisions]);
}

describe.each(['stripe', 'aws', 'got', 'ky', 'axios'])('when %s retries a lost reply and throws a 400', (client) => {
  test('reconcile finds the effect, and the step succeeds', async () => {
    const api = await provider(losesFirstReply);
    const run = await payWith(client, api, { reconcile: api.reconcile }).run('Pay once');
    expect(run).toMatchObject({ status: 'done', steps: [{ status: 'succeeded', output: api.made[0] }] });
    expect([api.requests.length, api.made.length]).toEqual([2, 1]);
  });

  test('without reconcile, a person is asked before the call is made again', async () => {
    const api = await provider(losesFirstReply);
    const agent = payWith(client, api, {}, [plan(step('s2', 'pay'), step('s3', 'pay', { n: 2 }))]);
    const run = await agent.run('Pay once');
    expect(run.requests.map(({ kind }) => kind)).toEqual([['stripe', 'ky'].includes(client) ? 'approval' : 'doubt']);
    expect(api.requests.length).toBe(2);
    expect((await agent.cancel(run.id)).outstanding).toMatchObject([{ stepId: 's1', certain: false }]);
  });
});

test.each(['aws', 'got', 'axios'])('%s counts its retries, which overrules atomic', async (client) => {
  const api = await provider(losesFirstReply);
  const run = await payWith(client, api, { atomic: true }).run('Pay once');
  expect([run.status, statuses(run)]).toEqual(['waiting', { s1: 'unknown' }]);
});

test.each(['fetch', 'got', 'ky', 'axios'])('a redirect that %s followed overrules atomic', async (client) => {
  const api = await provider(({ n, commit }) => (n === 1 ? commit() && [303, {}, { location: '/receipt' }] : [404]));
  const run = await payWith(client, api, { atomic: true }).run('Pay once');
  expect([run.status, statuses(run), api.made.length]).toEqual(['waiting', { s1: 'unknown' }, 1]);
});

test.each(Object.keys(clients))('a card that %s finds declined is replanned with no person', async (client) => {
  const api = await provider(({ n, commit }) => (n === 1 ? [402, turnedDown('Card declined')] : [200, commit()]));
  const agent = payWith(client, api, {}, [plan(step('s2', 'pay', { card: 'other' }))]);
  const run = await agent.run('Pay');
  expect([run.status, statuses(run), api.made.length]).toEqual(['done', { s1: 'failed', s2: 'succeeded' }, 1]);
  expect(JSON.stringify(agent.asked[1])).toContain('Card declined');
});

test("AWS's throttling of an atomic write is retried", async () => {
  const throttled = [400, { __type: 'com.amazonaws.sqs#RequestThrottled', message: 'Rate exceeded' }];
  const api = await provider(({ n, commit }) => (n === 1 ? throttled : [200, commit()]));
  const send = tool('write', (_input, { key }) => queue(api, key, 1), { atomic: true });
  const run = await agentWith({ send }, [plan(step('s1', 'send'))]).run('Send');
  expect([run.status, run.steps[0].attempts, api.made.length]).toEqual(['done', 2, 1]);
});

test("a read is retried when the AWS SDK's own retries of a throttling run out", async () => {
  const api = await provider(({ n }) => (n <= 2 ? [400, { __type: 'ThrottlingException' }] : [200]));
  const look = tool('read', () => queue(api, 'k', 2));
  const run = await agentWith({ look }, [plan(step('s1', 'look'))]).run('Look');
  expect([run.status, run.steps[0].attempts]).toEqual(['done', 2]);
});
