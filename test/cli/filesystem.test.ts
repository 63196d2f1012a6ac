// Set PLANCHART_BIN to run this against an installed copy.
import { expect, test } from 'vitest';
import { answerReply, chatServer, planReply, step } from '../models/chat-server.js';
import { eventually, filesystemServer, workspace } from './kit.js';

test('on the filesystem server it plans, waits, is approved by a new process, meets an error, replans and finishes', async () => {
  const { cli, start, write, read, path, top } = workspace();
  write('notes/todo.txt', 'buy milk');
  // A relative folder, which must mean the same to the process that approves.
  write('mcp.json', { mcpServers: { fs: { command: process.execPath, args: [filesystemServer, 'notes'] } } });
  const copy = { path: path('notes/archive/todo.txt'), content: ['from', 'read/content'] };
  const model = await chatServer([
    planReply(step('read', 'fs_read_text_file', { path: path('notes/todo.txt') }), step('copy', 'fs_write_file', copy)),
    planReply(
      step('folder', 'fs_create_directory', { path: path('notes/archive') }),
      step('again', 'fs_write_file', copy),
    ),
    answerReply('Archived.'),
  ]);

  const flags = ['--mcp', 'mcp.json', '--model', 'local', '--base-url', model.baseURL, '--json'];
  const first = await cli('run', 'Archive my list', ...flags);
  expect(first.code, first.stderr).toBe(3);
  expect(first.json()).toMatchObject({ status: 'waiting', usage: { toolCalls: 0 }, requests: [{ kind: 'approval' }] });

  const { id } = first.json();
  const approve = () => start(['approve', id, '--db', path('.planchart/runs.db'), '--json'], { cwd: top }).ended;
  expect((await approve()).json().requests).toMatchObject([{ stepId: 'copy', input: { content: 'buy milk' } }]);

  const third = await approve();
  expect(third.json()).toMatchObject({ status: 'waiting', replans: [{ trigger: 'tool-error', stepId: 'copy' }] });
  expect(model.requests[1].prompt).toMatch(/ENOENT|does not exist/);
  expect(third.stderr).toMatch(/"content": ?"buy milk"/);
  expect(read('notes/archive/todo.txt')).toBe('');

  const last = await approve();
  expect([last.code, last.json().answer]).toEqual([0, 'Archived.']);
  expect(last.json().steps.map(({ status }) => status)).toEqual(['succeeded', 'failed', 'succeeded', 'succeeded']);
  expect(read('notes/archive/todo.txt')).toBe('buy milk');
  expect((await cli('show', id)).stdout).toContain('Replanning, because a step failed');
});

function isAlive(pid) {
  try {
    return process.kill(pid, 0);
  } catch {
    return false;
  }
}

test.each(['SIGINT', 'SIGTERM'])('%s pauses the run, stops its MCP servers, and says how to resume', async (signal) => {
  const { start, cli, write, read, planned, calls } = workspace();
  const script = `import fs from 'node:fs'; fs.writeFileSync('pid', String(process.pid));`;
  const args = ['--import', `./${write('pid.mjs', script)}`, filesystemServer, '.'];
  write('mcp.json', { mcpServers: { fs: { command: process.execPath, args } } });
  const running = start([...planned({ id: 'a', tool: 'book' }, { id: 'b', tool: 'wait' }), '--mcp', 'mcp.json']);
  await eventually(calls).toContain('wait {}');
  expect(isAlive(Number(read('pid')))).toBe(true);
  running.child.kill(signal);
  const { code, stderr } = await running.ended;
  expect([code, stderr]).toEqual([3, expect.stringMatching(/is paused[\s\S]*planchart resume r\n$/)]);
  expect(isAlive(Number(read('pid')))).toBe(false);

  write('go', '');
  expect(await cli('resume', 'r')).toMatchObject({ code: 0, stdout: 'went\n' });
  expect(calls()).toEqual(['book {}', 'wait {}', 'wait {}']);
});

test('Ctrl-C does not wait for a server that hangs as it starts, and no run is made', async () => {
  const { start, cli, write, read, planned } = workspace();
  const args = ['-e', `fs.writeFileSync('pid', String(process.pid)); setInterval(() => {}, 1000)`];
  write('mcp.json', { mcpServers: { stuck: { command: process.execPath, args } } });
  const running = start([...planned({ id: 'a', tool: 'book' }), '--mcp', 'mcp.json']);
  await eventually(() => read('pid')).not.toBe('');
  running.child.kill('SIGINT');
  expect((await running.ended).code).toBe(130);
  expect((await cli('list', '--json')).json()).toEqual([]);
});
