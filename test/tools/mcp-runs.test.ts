import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createAgent } from 'planchart';
import { scriptedPlanner } from 'planchart/testing';
import { expect, test, vi } from 'vitest';
import { tempFolder } from '../temp-folder.js';
import { official, scripted, shop, start } from './servers/start.js';

const step = (id, tool, args = {}, more = {}) => ({ id, tool, args, ...more });
const agentWith = (tools, decisions, more = {}) =>
  createAgent({
    tools,
    planner: scriptedPlanner(decisions),
    approval: 'never',
    retry: { baseMs: 1, maxMs: 1 },
    ...more,
  });

test('a run on the filesystem server waits for approval, meets a real error, replans and passes data on', async () => {
  const folder = tempFolder();
  const [source, copy] = [join(folder, 'notes.txt'), join(folder, 'copy.txt')];
  writeFileSync(source, 'say "hi"\nC:\\new');
  const { tools } = await start({ mcpServers: { fs: official('filesystem', folder) } });
  const plan = (path) => ({
    steps: [
      step('r', 'fs_read_text_file', { path }),
      step('w', 'fs_write_file', { path: copy, content: { $from: 'r/content' } }),
    ],
    answer: 'Copied',
  });
  const agent = agentWith(tools, [plan(`${source}.gone`), plan(source)], { approval: 'risky' });
  let run = await agent.run('Copy the notes');
  while (run.status === 'waiting') {
    expect(existsSync(copy)).toBe(false);
    run = await agent.respond(run.id, run.requests[0].id, { type: 'approve' });
  }
  expect(run).toMatchObject({
    status: 'done',
    replans: [{ trigger: 'tool-error', message: expect.stringContaining('ENOENT') }],
  });
  expect(readFileSync(copy, 'utf8')).toBe('say "hi"\nC:\\new');
});

test('cancelling a run sends the server a notice, and the queued step never starts', async () => {
  const { server, received } = scripted();
  const { tools } = await start({ mcpServers: { s: server } });
  const agent = agentWith(tools, [{ steps: [step('a', 's_hang'), step('b', 's_search')] }]);
  const running = agent.run('Go', { id: 'r' });
  await expect.poll(() => received('tools/call')).toHaveLength(1);
  await agent.cancel('r');
  expect(await running).toMatchObject({ status: 'aborted', outstanding: [{ stepId: 'a', certain: false }] });
  await expect
    .poll(() => received('notifications/cancelled'))
    .toMatchObject([{ params: { requestId: received('tools/call')[0].id } }]);
  expect(received('tools/call')).toHaveLength(1);
});

test('a result flagged as an error fails the step, and the planner sees its text and its data', async () => {
  const { tools } = await start({ mcpServers: { s: scripted().server } });
  const result = {
    isError: true,
    content: [{ type: 'text', text: 'Sold out' }],
    structuredContent: { nextFree: '4B' },
  };
  const planner = vi.fn(scriptedPlanner([{ steps: [step('a', 's_reply', { result })] }, { impossible: 'Full' }]));
  const run = await agentWith(tools, [], { planner }).run('Go');
  expect(planner.mock.calls[1][0].steps).toMatchObject([
    { status: 'failed', errors: [{ message: 'Sold out', details: { structuredContent: { nextFree: '4B' } } }] },
  ]);
  expect(run.outstanding).toMatchObject([{ stepId: 'a', certain: false }]);
});

test('tools of the same name on two servers each reach their own', async () => {
  const [one, two] = [scripted(), scripted()];
  const { tools } = await start({ mcpServers: { one: one.server, two: two.server } });
  const plan = {
    steps: [step('a', 'one_search'), step('b', 'two_search')],
    answer: [{ $from: 'a/text' }, { $from: 'b/text' }],
  };
  const { answer } = await agentWith(tools, [plan]).run('Go');
  expect(answer).toEqual([`found by ${one.pids()[0]}`, `found by ${two.pids()[0]}`]);
});

test.each([
  ['kills its server', 's_crash'],
  ['times out', 's_hang'],
])('a write that %s is a doubt and is not repeated, and the run can go on', async (_name, tool) => {
  const { server, received } = scripted();
  const { tools } = await start({ mcpServers: { s: server }, overrides: { s_hang: { timeoutMs: 100 } } });
  const agent = agentWith(tools, [{ steps: [step('a', tool), step('b', 's_search')], answer: 'ok' }]);
  const run = await agent.run('Go');
  expect(run.requests).toMatchObject([{ kind: 'doubt', stepId: 'a' }]);
  const ended = await agent.respond(run.id, run.requests[0].id, { type: 'happened', output: { text: '' } });
  expect([ended.status, received('tools/call').length]).toEqual(['done', 2]);
});

test("a server's progress keeps a call alive past its timeout", async () => {
  const tool = 'all_trigger-long-running-operation';
  const { tools } = await start({
    mcpServers: { all: official('everything') },
    overrides: { [tool]: { timeoutMs: 2000 } },
  });
  const plan = { steps: [step('a', tool, { duration: 2.5, steps: 25 })], answer: 'ok' };
  expect(await agentWith(tools, [plan]).run('Go')).toMatchObject({ status: 'done', steps: [{ attempts: 1 }] });
});

test("a server's instructions are in the prompt once, marked as its own, and only with its tools", async () => {
  const { tools } = await start({ mcpServers: { shop: shop().server, s: scripted().server } });
  const promptWith = async (tools) => {
    const generate = vi.fn(() => ({ text: '' }));
    await createAgent({ tools, model: { name: 'mute', generate } }).run('Go');
    return generate.mock.calls[0][0].system;
  };
  expect((await promptWith(tools)).match(/.*in cents.*/g)).toEqual([
    expect.stringMatching(/server "shop" says.*"Every amount is in cents\."/),
  ]);
  expect(await promptWith({ s_search: tools.s_search })).not.toMatch(/in cents|server "/);
});

test('an output that breaks its schema makes the step unexpected, not failed', async () => {
  const { tools } = await start({ mcpServers: { s: scripted().server } });
  const plan = { steps: [step('a', 's_typed', { result: { content: [], structuredContent: { other: 1 } } })] };
  const run = await agentWith(tools, [plan, { impossible: 'No id' }]).run('Go');
  expect(run).toMatchObject({
    steps: [{ status: 'unexpected', output: { other: 1 } }],
    outstanding: [{ certain: true }],
  });
});
