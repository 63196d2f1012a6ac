import { getEventListeners } from 'node:events';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { createAgent } from 'planchart';
import { scriptedPlanner } from 'planchart/testing';
import { expect, onTestFinished, test, vi } from 'vitest';
import { tempFolder } from '../temp-folder.js';
import { official, scripted, shop, start } from './servers/start.js';

const step = (id, tool, args = {}) => ({ id, tool, args });
const charge = (id, cents = 100) => step(id, 'shop_charge', { cents });
const plan = (...steps) => ({ steps, answer: 'ok' });
const giveUp = { impossible: 'It cannot be done' };
const agentWith = (tools, decisions, more = {}) =>
  createAgent({ tools, planner: scriptedPlanner(decisions), retry: { baseMs: 1, maxMs: 1 }, ...more });

async function runShop(failures, decisions, overrides = {}) {
  const { server, handled } = shop(...failures);
  const { tools } = await start({ mcpServers: { shop: server }, overrides });
  const agent = agentWith(tools, decisions);
  return { agent, run: await agent.run('Charge once'), handled };
}

test.each(['upstream timed out after 30 s', 'Request failed with status code 502', 'HTTP 409', 'The worker crashed'])(
  'a write that acts and then throws "%s" is a doubt, and is not sent again',
  async (failure) => {
    const { run, handled } = await runShop([failure], [plan(charge('a')), plan(charge('b'))]);
    expect(run.requests).toMatchObject([{ kind: 'doubt', stepId: 'a' }]);
    expect(handled()).toEqual(['charge']);
  },
);

test('a declined card replans with no person', async () => {
  const { run, handled } = await runShop(['Your card was declined'], [plan(charge('a')), plan(charge('b', 50))]);
  expect(run).toMatchObject({ status: 'done', replans: [{ trigger: 'tool-error' }] });
  expect(handled()).toHaveLength(2);
});

test.each(['The receipt could not be printed', 'Rate limit exceeded'])(
  'after "%s", the same write is made again only with an approval',
  async (failure) => {
    const again = plan(step('look', 'shop_balance'), charge('b'));
    const { agent, run, handled } = await runShop([failure], [plan(charge('a')), again]);
    const charges = () => handled().filter((name) => name === 'charge').length;
    expect([run.requests.map(({ kind }) => kind), charges()]).toEqual([['approval'], 1]);
    const ended = await agent.respond(run.id, run.requests[0].id, { type: 'approve' });
    expect([ended.status, charges()]).toEqual(['done', 2]);
  },
);

test('an abort lists a reported failure as uncertain', async () => {
  const { run } = await runShop(['The receipt could not be printed'], [plan(charge('a')), giveUp]);
  expect(run).toMatchObject({ status: 'aborted', outstanding: [{ stepId: 'a', certain: false }] });
});

test("arguments that the server's SDK refuses had no effect", async () => {
  const { run, handled } = await runShop([], [plan(charge('a', 13)), giveUp]);
  expect(run).toMatchObject({
    status: 'aborted',
    outstanding: [],
    replans: [{ message: expect.stringContaining('unlucky') }],
  });
  expect(handled()).toEqual([]);
});

test('a read is retried through a timeout, a 503 and a rate limit', async () => {
  const { server, handled } = shop('timed out', 'HTTP 503', 'Too many requests');
  const { tools } = await start({ mcpServers: { shop: server } });
  const retry = { baseMs: 1, maxMs: 1, maxAttempts: 4 };
  const run = await agentWith(tools, [plan(step('a', 'shop_balance'))], { retry }).run('Look');
  expect([run.status, run.replans, handled().length]).toEqual(['done', [], 4]);
});

test('with atomic, a write that names a 429 is retried', async () => {
  const { run, handled } = await runShop(['HTTP 429'], [plan(charge('a'))], { shop_charge: { atomic: true } });
  expect([run.status, run.replans, handled().length]).toEqual(['done', [], 2]);
});

test('reconcile finds a write that reported a failure', async () => {
  const reconcile = async (_input, { call }) => ({ happened: true, output: await call('shop_balance', {}) });
  const { run, handled } = await runShop(['No receipt'], [plan(charge('a'))], { shop_charge: { reconcile } });
  expect([run.status, handled()]).toEqual(['done', ['charge', 'balance']]);
});

test('within settleMs, a write that timed out is looked for again and not resent', async () => {
  const reconcile = vi
    .fn(() => ({ happened: true, output: { text: 'late' } }))
    .mockReturnValueOnce({ happened: false });
  const overrides = { shop_charge: { reconcile, settleMs: 30_000 } };
  const { run, handled } = await runShop(['timed out'], [plan(charge('a'))], overrides);
  expect([run.status, run.steps[0].output, handled()]).toEqual(['done', { text: 'late' }, ['charge']]);
});

test('a tool that fails for want of a visit to a page is not taken to have had no effect', async () => {
  const { run, handled } = await runShop([], [plan(step('a', 'shop_ask', {})), giveUp]);
  expect(run.steps[0].errors[0].message).toContain('The tool stopped to ask its user for input');
  expect([run.outstanding, handled()]).toMatchObject([[{ stepId: 'a', certain: false }], ['ask']]);
});

test('a file that is not found replans with no person, whatever its name', async () => {
  const folder = tempFolder();
  const { tools } = await start({ mcpServers: { fs: official('filesystem', folder) } });
  for (const path of [join(folder, 'timeout 500'), join(folder, 'error 503 timed out', 'crash')]) {
    const steps = [
      step('a', 'fs_read_text_file', { path }),
      step('a', 'fs_move_file', { source: path, destination: join(folder, 'new') }),
      step('a', 'fs_edit_file', { path, edits: [] }),
    ];
    for (const tried of steps) {
      const decisions = [plan(tried), plan(step('b', 'fs_list_directory', { path: folder }))];
      const run = await agentWith(tools, decisions, { approval: 'never' }).run('Find it');
      expect(run).toMatchObject({ status: 'done', steps: [{ status: 'failed', attempts: 1 }, { id: 'b' }] });
    }
  }
});

test('off, on, and a replan back to off leaves the file off', async () => {
  const folder = tempFolder();
  const path = join(folder, 'flag');
  const { tools } = await start({ mcpServers: { fs: official('filesystem', folder) } });
  const write = (id, content) => step(id, 'fs_write_file', { path, content });
  const health = { ...step('health', 'fs_read_text_file', { path: join(folder, 'health') }), dependsOn: ['on'] };
  // If the repeat is sent back as ambiguous, the planner says that it means it.
  const decisions = [
    plan(write('off', 'off'), write('on', 'on'), health),
    plan(write('back', 'off')),
    plan({ ...write('back', 'off'), again: true }),
  ];
  const run = await agentWith(tools, decisions, { approval: 'never' }).run('Try the flag');
  expect([run.status, readFileSync(path, 'utf8')]).toEqual(['done', 'off']);
});

test('many calls at once, over many runs with one signal, raise no warning and leave no listener', async () => {
  const warned = vi.fn();
  process.on('warning', warned);
  onTestFinished(() => void process.off('warning', warned));
  const { tools } = await start({ mcpServers: { s: scripted().server } });
  const steps = Array.from({ length: 30 }, (_, i) => step(`s${i}`, 's_search', { i }));
  const agent = agentWith(tools, [], { concurrency: 30 });
  const { signal } = new AbortController();
  const runs = await Promise.all(Array.from({ length: 12 }, () => agent.run('Go', { plan: plan(...steps), signal })));
  expect(runs.map(({ status }) => status)).toEqual(Array(12).fill('done'));
  expect([warned.mock.calls, getEventListeners(signal, 'abort')]).toEqual([[], []]);
});
