import { readdirSync } from 'node:fs';
import { sqliteStore } from 'planchart/sqlite';
import { expect, test } from 'vitest';
import { agentWith, plan, spy, step } from '../agent/kit.js';
import { eventually, workspace } from './kit.js';

/** Runs "one" and "two" are done, and "three" waits after a call. */
async function withRuns() {
  const space = workspace();
  const store = sqliteStore(space.path('.planchart/runs.db'));
  const agent = agentWith({ a: spy('write') }, () => ({ question: 'More?' }), { store });
  for (const id of ['one', 'two']) await agent.run(`Goal\n${id}`, { id, plan: plan(step('s', 'a')) });
  await agent.run('Third', { id: 'three', plan: { steps: [step('s', 'a')] } });
  await store.close();
  const ids = async (...args) => (await space.cli('list', '--json', ...args)).json().map(({ id }) => id);
  return { ...space, ids };
}

test('in a folder with no runs, list and prune succeed and make nothing', async () => {
  const { cli, folder } = workspace();
  expect(await cli('list')).toMatchObject({ code: 0, stdout: '', stderr: expect.stringContaining('no runs') });
  expect(await cli('prune', '--older-than', '1d')).toMatchObject({ code: 0, stdout: 'Deleted 0 runs.\n' });
  expect(readdirSync(folder)).toEqual([]);
});

test('list gives a line a run, newest first, and says when there are more', async () => {
  const { cli, ids } = await withRuns();
  const { stdout, stderr } = await cli('list', '--limit', '2');
  expect(stdout).toMatch(/^RUN .*\nthree +waiting .* Third\ntwo +done .* Goal two\n$/);
  expect(stderr).toContain('--after two');
  expect(await ids('--after', 'two')).toEqual(['one']);
  expect(await ids('--status', 'done', '--search', 'TWO')).toEqual(['two']);
});

test('prune spares recent and unfinished runs, and delete keeps the record of an unfinished one unless forced', async () => {
  const { cli, ids } = await withRuns();
  expect((await cli('delete', 'one', 'typo')).code).toBe(2);
  expect((await cli('delete', 'three')).stderr).toContain('planchart cancel three');
  expect((await cli('prune', '--older-than', '1h')).stdout).toBe('Deleted 0 runs.\n');
  expect((await cli('prune', '--older-than', '0s')).stdout).toBe('Deleted 2 runs.\n');
  expect((await cli('delete', 'three', '--force')).stdout).toBe('Deleted 1 run.\n');
  expect(await ids()).toEqual([]);
});

test('show --follow prints a run that another process drives, to its end', async () => {
  const { cli, start, planned } = workspace();
  await cli(...planned(step('a', 'pay')));
  const [story, events] = [start(['show', 'r', '-f']), start(['show', 'r', '--events', '-f'])];
  await eventually(() => story.seen.stdout && events.seen.stdout).toContain('run.waiting');
  await cli('approve', 'r');
  expect((await story.ended).stdout).toMatch(/waits on 1 request[\s\S]*Approved[\s\S]*Run r is done/);
  const lines = (await events.ended).stdout.match(/.+/g).map((line) => JSON.parse(line));
  expect(lines.map(({ seq }) => seq)).toEqual(lines.map((_, at) => at + 1));
  expect(lines.at(-1).type).toBe('run.ended');
});

test.each([
  ['--help', ['commander']],
  ['list', ['commander', 'libsql']],
  ['show one', ['commander', 'libsql']],
])('"%s" loads only %j', async (line, packages) => {
  const { start, write, read } = await withRuns();
  const hook = `export function resolve(name, context, next) { appendFileSync('loaded', name + '\\n'); return next(name, context); }`;
  write('hooks.mjs', `import { appendFileSync } from 'node:fs'; ${hook}`);
  write('register.mjs', `import { register } from 'node:module'; register('./hooks.mjs', import.meta.url);`);
  expect((await start(line.split(' '), { node: ['--import', './register.mjs'] }).ended).code).toBe(0);
  expect([...new Set(read('loaded').match(/^(?!\.|\/|file:|node:).+/gm))].sort()).toEqual(packages);
});

test('inspect prints its URL first, approves with the flags that the run remembers, and stops on Ctrl-C', async () => {
  const { cli, start, planned, calls, path, top } = workspace();
  const { requests } = (await cli(...planned(step('a', 'pay')), '--json')).json();
  const serving = start(['inspect', 'r', '--no-open', '--db', path('.planchart/runs.db')], { cwd: top });
  await eventually(() => serving.seen.stdout).toMatch(/^http:\/\/127\.0\.0\.1:\d+\/\S+\n$/);
  const page = new URL(serving.seen.stdout.trim());
  expect(await (await fetch(page)).text()).toContain('<title>planchart');
  const command = new URL(`command${page.search}`, page);
  command.searchParams.set('run', 'r');
  const body = JSON.stringify({ type: 'respond', requestId: requests[0].id, response: { type: 'approve' } });
  const headers = { 'content-type': 'application/json', origin: page.origin };
  expect((await fetch(command, { method: 'POST', body, headers })).status).toBe(200);
  await eventually(calls).toEqual(['pay {}']);
  serving.child.kill('SIGINT');
  expect((await serving.ended).code).toBe(0);
});

test('export writes one page, but never over a database', async () => {
  const { cli, read, ids } = await withRuns();
  expect((await cli('export', 'three', '--out', 'out/run.html')).code).toBe(0);
  expect(read('out/run.html')).toMatch(/^<!doctype html>[\s\S]*"goal":"Third"/);
  expect((await cli('export', 'three', '--out', '.planchart/runs.db')).code).toBe(2);
  expect(await ids()).toHaveLength(3);
});
