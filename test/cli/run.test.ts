import { existsSync, readdirSync } from 'node:fs';
import { expect, test } from 'vitest';
import { step } from '../agent/kit.js';
import { answerReply, chatServer, planReply } from '../models/chat-server.js';
import { controls, eventually, tools, workspace } from './kit.js';

test('the demo goes ahead without a terminal, says so, and leaves nothing behind', async () => {
  const { cli, folder, env } = workspace();
  const { code, stderr, json } = await cli('demo', '--json');
  expect([code, json().status, json().replans.length]).toEqual([0, 'done', 1]);
  expect(stderr).toMatch(/rule-based planner[\s\S]*no terminal to ask at/);
  expect([folder, env.HOME, env.TMPDIR].flatMap((path) => readdirSync(path))).toEqual([]);
  expect(await cli('demo', 'constructor')).toMatchObject({ code: 2, stderr: expect.stringContaining('  travel: ') });
});

test('a plan file runs with no model; the answer alone goes to standard output, and the folder stays out of git', async () => {
  const { cli, planned, read } = workspace();
  const { code, stdout, stderr } = await cli(...planned(step('a', 'echo', { n: 1 }), step('b', 'book')));
  expect([code, stdout]).toEqual([0, 'booked\n']);
  expect(stderr).toMatch(/Step a \(echo\) succeeded[\s\S]*Run r is done: 2 tool calls, 0 model calls/);
  expect(read('.planchart/.gitignore')).toBe('*\n');
});

test('with no model, a step that fails before any effect aborts the run with its error', async () => {
  const { cli, planned } = workspace();
  const { code, stdout, stderr } = await cli(...planned(step('a', 'fail'), step('b', 'book')));
  expect([code, stdout]).toEqual([1, '']);
  expect(stderr).toMatch(/aborted \(failed\).*\n.*no luck/);
});

test('a dry run does nothing and keeps nothing, and --plan takes back what it prints', async () => {
  const { cli, write, folder, calls } = workspace();
  const model = await chatServer([planReply('await book({ seat: "1A" })')]);
  const agent = ['run', 'Go', '--config', '../tools.mjs'];
  for (const more of [[], ['--json']]) {
    const dry = await cli(...agent, '--model', 'm', '--base-url', model.baseURL, '--dry-run', ...more);
    expect([dry.code, readdirSync(folder)]).toEqual([0, []]);
    write(`../saved${more.length}.json`, `\ufeff${dry.stdout.replaceAll('\n', '\r\n')}`);
  }
  for (const file of ['../saved0.json', '../saved1.json']) expect((await cli(...agent, '--plan', file)).code).toBe(0);
  expect([calls(), model.requests.length]).toEqual([['book {"seat":"1A"}', 'book {"seat":"1A"}'], 2]);
});

test('flags are laid over a config, and reach the planner and the budget', async () => {
  const { cli, withPlanner } = workspace();
  const model = await chatServer([planReply('await echo({})'), answerReply('Fine.')]);
  const args = withPlanner(`() => ({ impossible: 'not me' })`, 'budget: { replans: 7, tokens: 1 }');
  const flags = `--incremental --instructions Tersely --price 1,2 --max-usd 5 --max-tokens none --max-time 2m --max-tool-calls 9 --max-model-calls 8 --concurrency 1`;
  const { json } = await cli(...args, '--model', 'm', '--base-url', model.baseURL, ...flags.split(' '), '--json');
  expect(json()).toMatchObject({ answer: 'Fine.', usage: { usd: 0.002 } });
  expect(model.requests[0].prompt).toContain('Tersely');
  const { mode, budget } = JSON.parse((await cli('show', 'r', '--events')).stdout.split('\n')[0]);
  expect(mode).toBe('incremental');
  expect(budget).toEqual({ replans: 7, usd: 5, activeMs: 120_000, toolCalls: 9, modelCalls: 8 });
});

const planner = `planner: () => ({ steps: [{ id: 'a', tool: 'book' }], answer: 'ok' })`;
test.each([
  ['options, in TypeScript', 'c.ts', `const x: string = 'x'; export default { tools, instructions: x, ${planner} };`],
  ['a function', 'c.js', `export default async () => ({ tools, ${planner} });`],
  ['an agent', 'c.ts', `import { createAgent } from 'planchart'; export default createAgent({ tools, ${planner} });`],
])('a config may export %s', async (_, name, source) => {
  const { cli, write } = workspace();
  expect(await cli('run', 'Go', '--config', write(name, tools + source))).toMatchObject({ code: 0, stdout: 'ok\n' });
  expect((await cli('list', '--json')).json()).toHaveLength(1);
});

test.each([
  ['run Go', 'Give --model'],
  ['run Go on', 'Put the goal in quotes'],
  ['run Go --max-time 5', 'with its unit'],
  ['run Go --max-replans -1', 'a whole number of 0 or more'],
  ['run Go --base-url http://127.0.0.1:1/v1', 'Name it with --model'],
  ['run Go --model m --base-url http://u:hunter2@127.0.0.1:1/v1', '--base-url must not hold'],
  ['run Go --model m --base-url http://127.0.0.1:1/v1 --api-key-env hunter2', 'is not set'],
  ['run Go --model m --base-url http://127.0.0.1:1/v1 --max-usd 1', 'Give --price'],
  ['run Go --config nowhere.ts', 'nowhere.ts does not exist'],
  ['run Go --config ../throws.ts', 'failed to load: oops'],
  ['run Go --config ../typo.mjs --plan ../unknown.json', 'typo.mjs: createAgent'],
  ['run Go --plan ../broken.json', 'broken.json, line 2, column 3'],
  ['run Go --config ../tools.mjs --plan ../unknown.json', /unknown.json is not a valid plan.*"nope".*echo/],
  ['run Go --plan ../unknown.json --mcp ../broken.json', 'broken.json, line 2, column 3'],
  ['list --db mysql://u:hunter2@127.0.0.1/x', 'a postgres:// URL'],
  ['list --dbb=postgres://u:hunter2@127.0.0.1/x', 'unknown option'],
  ['list --db other.db', 'There is no journal'],
  ['show r', 'There are no runs'],
  ['approve r', 'There are no runs'],
  ['inspect --no-open', 'There are no runs'],
  ['prune', '--older-than'],
  ['aprove', 'Did you mean approve'],
])('"%s" is misuse: it says why, shows no secret and makes no database', async (line, message) => {
  const { cli, write, folder } = workspace();
  write('../throws.ts', `throw new Error('oops');`);
  write('../typo.mjs', 'export default { tool: {} };');
  write('../broken.json', '{\n  steps: [] }');
  write('../unknown.json', { steps: [step('a', 'nope')] });
  const { code, stdout, stderr } = await cli(...line.split(' '));
  expect([code, stdout, readdirSync(folder)]).toEqual([2, '', []]);
  expect(stderr).toMatch(message);
  expect(stderr).not.toMatch(/hunter2|\n +at /);
});

test('a missing key is refused before any run is made', async () => {
  const { start, write, path } = workspace();
  const offline = write('../offline.mjs', `globalThis.fetch = () => process.exit(99);`);
  const { code, stderr } = await start(['run', 'Go', '--model', 'gpt-5-mini'], { node: ['--import', offline] }).ended;
  expect([code, existsSync(path('.planchart'))]).toEqual([2, false]);
  expect(stderr).toMatch(/Set OPENAI_API_KEY.*--base-url/);
});

test('control characters from goals, plans and tools reach no output, and JSON keeps them escaped', async () => {
  const { cli, withPlanner } = workspace();
  const text = 'a\x1b[2J\x07\x9b31m\x7f\u202e\u2066\u200f\rb';
  const quoted = JSON.stringify(text);
  const pay = step(`x${text}`, 'pay', { [text]: text }, { description: text, files: [text] });
  const first = JSON.stringify({ steps: [pay, step('b', 'fail', { why: text })] });
  const planner = `({ steps }) => (console.log(${quoted}), steps.length ? { steps: [], answer: ${quoted} } : ${first})`;
  const outputs = [await cli(...withPlanner(planner).with(1, text))];
  for (const line of 'show r,approve r,resume r --json,show r --events,show r --plan,list,list --json'.split(',')) {
    outputs.push(await cli(...line.split(' ')));
  }
  outputs.push(await cli('show', text), await cli(text));
  expect(outputs.map(({ code }) => code)).toEqual([3, 0, 0, 0, 0, 0, 0, 0, 2, 2]);
  for (const { stdout, stderr } of outputs) expect(stdout + stderr).not.toMatch(controls);
  expect(outputs[3].json()).toMatchObject({ goal: text, answer: text });
});

test('--json prints a large result whole and alone, and a reader that leaves early is no error', async () => {
  const { cli, start, withPlanner } = workspace();
  const planner = `() => (process.stdout.write('noise'), setInterval(() => {}, 1000), { steps: [], answer: 'é'.repeat(3e6) })`;
  expect((await cli(...withPlanner(planner), '--json')).json().answer).toHaveLength(3e6);
  const reading = start(['show', 'r', '--events']);
  reading.child.stdout.once('data', () => reading.child.stdout.destroy());
  expect(await reading.ended).toMatchObject({ code: 0, stderr: '' });
});

test('a run outlives the reader of its progress', async () => {
  const { start, planned } = workspace();
  const running = start(planned(step('a', 'book')));
  running.child.stderr.destroy();
  expect(await running.ended).toMatchObject({ code: 0, stdout: 'booked\n' });
});

test('an error that nothing catches pauses the run', async () => {
  const { cli, withPlanner } = workspace();
  const planner = `() => (setTimeout(() => Promise.reject(new Error('stray\\x1b'))), { steps: [{ id: 'a', tool: 'wait' }] })`;
  const { code, stderr } = await cli(...withPlanner(planner));
  expect([code, stderr]).toEqual([3, expect.stringMatching(/stray\ufffd[\s\S]*planchart resume r/)]);
});

test('a second Ctrl-C exits at once', async () => {
  const { start, write, calls } = workspace();
  // A call that ignores its signal, on a clock that never ends the wait for it.
  const options = `tools: { hang: tool('hang', 'write', () => new Promise(() => {})) }, clock: { now: Date.now, setTimeout: () => setTimeout(() => {}, 1e6), clearTimeout }`;
  const config = write('c.mjs', `${tools}export default { ${options} };`);
  const running = start(['run', 'Go', '--config', config, '--plan', write('p.json', { steps: [step('a', 'hang')] })]);
  await eventually(calls).toEqual(['hang {}']);
  await eventually(() => running.child.kill('SIGINT')).toBe(false);
  expect(await running.ended).toMatchObject({ code: 130, stderr: expect.stringContaining('Ctrl-C again') });
});

test('--stately gives a loopback URL, says who hosts the page, and lets the command end', async () => {
  const { cli, planned } = workspace();
  const { code, stderr } = await cli(...planned(step('a', 'book')), '--stately');
  expect([code, stderr]).toEqual([0, expect.stringMatching(/http:\/\/127\.0\.0\.1:\d+.*\n.*third party/)]);
});
