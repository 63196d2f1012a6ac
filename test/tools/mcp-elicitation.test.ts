import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { createMcpHandler } from '@modelcontextprotocol/server';
import { createAgent } from 'planchart';
import { expect, test } from 'vitest';
import { tempFolder } from '../temp-folder.js';
import { newestServer } from './servers/newest.mjs';
import { serve } from './servers/serve.js';
import { start } from './servers/start.js';

const serverOf = (file, ...args) => ({
  command: process.execPath,
  args: [join(import.meta.dirname, 'servers', file), ...args],
});

async function shop() {
  const log = join(tempFolder(), 'calls');
  const { tools } = await start({ mcpServers: { shop: serverOf('shop.mjs', log, '[]') } });
  const agent = createAgent({ tools });
  const pay = (fields) =>
    agent.run('Pay', { plan: { script: `finish((await shop_pay(${JSON.stringify({ fields })})).json)` } });
  const answer = ({ id, requests }, text) => agent.respond(id, requests[0].id, { type: 'answer', text });
  return { agent, pay, answer, handled: () => readFileSync(log, 'utf8').trim().split('\n') };
}

const [card, months] = [{ type: 'string' }, { type: 'integer' }];

test.each([
  [{ card }, '4242', { action: 'accept', content: { card: '4242' } }],
  [{ save: { type: 'boolean' } }, 'No', { action: 'accept', content: { save: false } }],
  [{ card, months }, '{"card":"visa","months":3}', { action: 'accept', content: { card: 'visa', months: 3 } }],
  [{}, 'yes', { action: 'accept', content: {} }],
  [{}, 'no', { action: 'decline' }],
  [{ card }, 'decline', { action: 'decline' }],
])('a form of %j is a question, and the one call goes on with the answer %s', async (fields, text, reply) => {
  const { pay, answer, handled } = await shop();
  const run = await pay(fields);
  expect(run.requests).toMatchObject([
    { kind: 'question', message: expect.stringContaining('"shop" asks: Which card?') },
  ]);
  expect(await answer(run, text)).toMatchObject({ status: 'done', answer: reply, usage: { toolCalls: 1 } });
  expect(handled()).toEqual(['pay']);
});

test('an answer that does not fit the form is asked for again', async () => {
  const { pay, answer } = await shop();
  const first = await pay({ months });
  expect(first.requests[0].message).toContain('the value of this field:\n- months (integer)');
  const second = await answer(first, 'three');
  expect(second.requests[0].message).toMatch(/^That answer does not fit: .*months/);
  await expect(answer(first, '4')).rejects.toMatchObject({ code: 'stale-request' });
  expect((await answer(second, '3')).answer.content).toEqual({ months: 3 });
});

test("a question that may be another run's is put to nobody", async () => {
  const { agent, pay, handled } = await shop();
  const other = agent.run('Look', { id: 'other', plan: { script: 'await shop_slow({})' } });
  await expect.poll(handled, { timeout: 30_000 }).toEqual(['slow']);
  const run = await pay({ card });
  expect(run.steps[0]).toMatchObject({ partial: true, errors: [{ message: expect.stringContaining('whom to ask') }] });
  expect((await agent.get('other')).requests).toEqual([]);
  await Promise.all([agent.cancel('other'), other]);
});

test('over HTTP, and in the newest revision, each of two calls at once is answered by its own run', async () => {
  const handler = createMcpHandler(newestServer, { legacy: 'reject' });
  const { url } = await serve((request) => handler.fetch(request));
  const { tools } = await start({ mcpServers: { n: { url } } });
  const agent = createAgent({ tools, approval: 'never' });
  const ask = () => agent.run('Ask', { plan: { script: 'finish((await n_ask({})).text)' } });
  const [one, two] = await Promise.all([ask(), ask()]);
  const answer = async ({ id, requests }, text) =>
    (await agent.respond(id, requests[0].id, { type: 'answer', text })).answer;
  expect([await answer(two, 'no'), await answer(one, 'yes')]).toEqual(['decline', 'accept']);
});
