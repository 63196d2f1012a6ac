// biome-ignore-all lint/suspicious/noTemplateCurlyInString: config files write variables this way

import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { mcpTools, readMcpConfig } from 'planchart/mcp';
import { afterEach, expect, test, vi } from 'vitest';
import { toEndpoint } from '../../src/tools/mcp/config.js';
import { tempFolder } from '../temp-folder.js';
import { official, start } from './servers/start.js';

afterEach(() => vi.unstubAllEnvs());

const saved = (content) => {
  const file = join(tempFolder(), 'mcp.json');
  writeFileSync(file, JSON.stringify(content));
  return file;
};

test("VS Code's file, as Windows saves it, starts its server in the workspace", async () => {
  const workspace = join(tempFolder(), 'проект $& 1');
  mkdirSync(join(workspace, '.vscode'), { recursive: true });
  const file = join(workspace, '.vscode', 'mcp.json');
  const server = JSON.stringify({ type: 'stdio', ...official('filesystem', '${workspaceFolder}') });
  const lines = [
    '\ufeff{',
    '// mine',
    '"inputs": [],',
    `"servers": { "файлы": ${server},`,
    '"off": { "disabled": true }, },',
  ];
  writeFileSync(file, [...lines, '"overrides": { "файлы_move_file": false } }'].join('\r\n'));
  const { call, tools } = await start(readMcpConfig(file));
  expect((await call('файлы_list_allowed_directories')).content).toContain(workspace);
  expect(tools).not.toHaveProperty('файлы_move_file');
});

test('a file keeps its variables unfilled, so that what was read can be stored', () => {
  vi.stubEnv('KEY', 'sk-secret');
  const mcpServers = { s: { command: 'x', env: { KEY: '${KEY}' } } };
  expect(readMcpConfig(saved({ mcpServers }))).toEqual({ mcpServers });
  expect(readMcpConfig(saved({ mcp: { servers: mcpServers } }))).toEqual({ mcpServers });
});

test.each([[{}], [[]], [{ mcpServers: [] }], [{ mcpServers: {}, servers: {} }]])(
  'the file %j is refused with an example',
  (content) => {
    expect(() => readMcpConfig(saved(content))).toThrow(/mcp.json must hold one "mcpServers" or "servers" object: \{/);
  },
);

test('variables are filled in once, in every form', () => {
  vi.stubEnv('API_KEY', '$& ${OTHER}');
  const envFile = join(tempFolder(), '.env');
  writeFileSync(envFile, '\ufeffA=from file\r\n# note\r\nB="loses"\r\n');
  const args = ['${API_KEY}', '${env:API_KEY}', '${input:api-key}', '${UNSET_1:-else}', '`${local}`', 8080];
  expect(toEndpoint('s', { command: 'x', args, envFile, env: { B: true, C: null } }, expect.unreachable)).toEqual(
    expect.objectContaining({
      args: [...Array(3).fill('$& ${OTHER}'), 'else', '`${local}`', '8080'],
      env: { A: 'from file', B: 'true' },
    }),
  );
});

test("a misspelt field is reported, and another client's own is not", () => {
  const warn = vi.fn();
  toEndpoint('s', { command: 'x', arg: [], autoApprove: [] }, warn);
  expect(warn.mock.calls).toEqual([[expect.stringMatching(/"arg" is ignored. The fields are: command, args/)]]);
});

test.each([
  [{}, 'give either a "command" to start or a "url" to call'],
  [{ command: 'x', url: 'http://127.0.0.1/' }, 'give either'],
  ['npx server', 'it must be an object'],
  [{ command: 'x', args: '--key sk-secret' }, '"args" must be a list'],
  [{ command: 'x', env: { KEY: ['sk-secret'] } }, '"env.KEY" must be text'],
  [{ command: 'x', env: { KEY: 'sk-secret\0' } }, '"env.KEY" must not hold a null character'],
  [
    { command: 'x', env: { KEY: '${env:UNSET_1}' } },
    '${env:UNSET_1} has no value. Set the environment variable UNSET_1',
  ],
  [{ url: 'localhost/?key=sk-secret' }, '"url" must start with http://'],
  [{ url: 'http://me:sk-secret@127.0.0.1/' }, '"url" holds a password'],
  [{ url: 'http://127.0.0.1/', type: 'ws' }, '"type" must be "stdio", "http" or "sse"'],
  [{ url: 'http://127.0.0.1/', headers: { Key: 'sk-secret\nmore' } }, 'the header "Key" has a line break'],
])('a faulty server is refused without its values: %#', async (server, message) => {
  const error = await mcpTools({ mcpServers: { s: server } }).catch((thrown) => thrown);
  expect(error.message).toContain(`MCP server "s": ${message}`);
  expect(error.message).not.toContain('sk-secret');
});

test.each([
  [undefined, 'needs one of "mcpServers" and "servers"'],
  [{ mcpServers: {}, override: {} }, '"override" is not an option'],
  [{ mcpServers: {}, startTimeoutMs: 0 }, '"startTimeoutMs" must be'],
])('the options %j are refused', async (options, message) => {
  await expect(mcpTools(options)).rejects.toThrow(message);
});
