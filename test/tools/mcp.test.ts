import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { mcpTools } from 'planchart/mcp';
import { expect, test } from 'vitest';
import { tempFolder } from '../temp-folder.js';
import { isRunning, official, scripted, start } from './servers/start.js';

const text = (value) => [{ type: 'text', text: value }];

test('the filesystem server writes, reads and refuses, with effects from its annotations', async () => {
  const folder = tempFolder();
  const { tools, call, fault, warnings } = await start({ mcpServers: { fs: official('filesystem', folder) } });
  const kinds = ['read_text_file', 'create_directory', 'write_file', 'move_file'].map((name) => tools[`fs_${name}`]);
  expect(kinds.map(({ effect, risk }) => `${effect} ${risk}`)).toEqual([
    'read low',
    'idempotent medium',
    'idempotent high',
    'write high',
  ]);
  const path = join(folder, 'a.txt');
  const content = '{ "a": "ü\\n" }\r\n';
  await call('fs_write_file', { path, content });
  expect(readFileSync(path, 'utf8')).toBe(content);
  expect(await call('fs_read_text_file', { path })).toEqual({ content });
  expect(tools.fs_write_file.input.validate({ path }).issues).toMatchObject([{ path: ['content'] }]);
  expect(await fault('fs_move_file', { source: `${path}.gone`, destination: `${path}.new` })).toMatchObject({
    kind: 'reported',
    error: { message: expect.stringContaining('ENOENT') },
  });
  expect(warnings).toEqual([]);
});

test('the everything server gives text, data and images, and its task-only tool is left out', async () => {
  const { tools, call, warnings } = await start({ servers: { all: official('everything') } });
  expect(await call('all_echo', { message: 'hi' })).toEqual({ text: 'Echo: hi' });
  const weather = await call('all_get-structured-content', { location: 'Chicago' });
  expect(tools['all_get-structured-content'].output.validate(weather).value.temperature).toBeTypeOf('number');
  expect((await call('all_get-tiny-image')).content).toMatchObject([{ type: 'image', mimeType: 'image/png' }]);
  expect(warnings).toEqual([
    expect.stringMatching(/"all_simulate-research-query" is left out: it runs only as an MCP task/),
  ]);
  expect(tools).not.toHaveProperty('all_simulate-research-query');
});

test('overrides change a tool, hide one, and undo through a hidden one', async () => {
  const folder = tempFolder();
  const overrides = {
    fs_move_file: false,
    fs_edit_file: { effect: 'read' },
    fs_write_file: {
      risk: 'low',
      undo: (_output, { input, call }) =>
        call('fs_move_file', { source: input.path, destination: join(folder, 'trash') }),
      reconcile: async ({ path }, { call }) => ({ happened: true, output: await call('fs_read_text_file', { path }) }),
    },
  };
  const { tools, call } = await start({ mcpServers: { fs: official('filesystem', folder) }, overrides });
  expect([tools.fs_move_file, tools.fs_edit_file.risk, tools.fs_write_file.risk]).toEqual([undefined, 'low', 'low']);
  const input = { path: join(folder, 'a'), content: 'x' };
  const context = { key: 'k', signal: new AbortController().signal, input };
  const output = await call('fs_write_file', input);
  expect(await tools.fs_write_file.reconcile(input, context)).toEqual({ happened: true, output: { content: 'x' } });
  await tools.fs_write_file.undo(output, context);
  expect([existsSync(input.path), existsSync(join(folder, 'trash'))]).toEqual([false, true]);
});

test.each([
  [{ search: { risk: 'high' } }, /"search", which is not a tool. Use one of: s_search, s_a_search/],
  [{ s_search: { risk: 'hi' } }, /overrides.s_search: "risk" is "hi"/],
  [{ s_search: true }, /overrides.s_search must be an object/],
])('a faulty override is an error, and stops the server: %#', async (overrides, message) => {
  const { server, pids } = scripted();
  await expect(mcpTools({ mcpServers: { s: server }, overrides })).rejects.toThrow(message);
  expect(pids().map(isRunning)).toEqual([false]);
});

test('every page of tools is read, and a malformed tool costs only itself', async () => {
  const { tools, warnings } = await start({ mcpServers: { s: scripted('untidy').server } });
  expect(Object.keys(tools)).toHaveLength(7);
  expect(tools.s_reply).toMatchObject({ effect: 'write', risk: 'high' });
  expect(warnings).toEqual([
    expect.stringContaining('no name'),
    expect.stringMatching(/"s_broken \[2J" is left out: "input" must be/),
  ]);
});

test('text stays exact, and is also parsed when it is JSON', async () => {
  const { call } = await start({ mcpServers: { s: scripted().server } });
  const reply = (result) => call('s_reply', { result });
  expect(await reply({ content: text('{ "id": 7 }') })).toMatchObject({ text: '{ "id": 7 }', json: { id: 7 } });
  expect(await reply({ content: [...text('[a]'), ...text('b')] })).toEqual({ text: '[a]\nb' });
  expect(await reply({ content: text('ok'), structuredContent: { id: 7 } })).toMatchObject({
    text: 'ok',
    json: { id: 7 },
  });
});

test('a list is in items, however long it is and however it was sent', async () => {
  const { call } = await start({ mcpServers: { s: scripted().server } });
  const blocks = (rows) => rows.flatMap((row) => text(JSON.stringify(row, null, 2)));
  for (const rows of [[], [{ id: 1 }], [{ id: 1 }, { id: 2 }, { id: 3 }]]) {
    const forms = [
      blocks(rows),
      blocks([rows]),
      [...text('Found:'), ...blocks([rows])],
      [{ type: 'resource', resource: { uri: 'rows://all', text: JSON.stringify(rows) } }],
    ];
    for (const content of forms) {
      const { items, json } = await call('s_reply', { result: { content } });
      expect(items).toEqual(rows);
      if (rows.length > 1) expect(json).toEqual(rows);
    }
  }
});

test('null for an optional field is taken as absent, and null in the data stays', async () => {
  const { call, tools, warnings } = await start({ mcpServers: { s: scripted('nulls').server } });
  const block = { type: 'text', text: 'Saved', annotations: null, _meta: null };
  const result = { content: [block], isError: null, structuredContent: null, _meta: null };
  expect(await call('s_reply', { result, error: null })).toEqual({ text: 'Saved' });
  const output = await call('s_nulls', { result: { content: null, structuredContent: { id: 1, note: null } } });
  expect(tools.s_nulls.output.validate(output)).toEqual({ value: { id: 1, note: null } });
  expect(tools.s_nulls.output.validate({ id: null }).issues).toMatchObject([{ path: ['id'] }]);
  expect([tools.s_nulls.effect, warnings]).toEqual(['write', []]);
});

test('an output that breaks its schema is returned, since the tool has run', async () => {
  const { tools, call } = await start({ mcpServers: { s: scripted().server } });
  const output = await call('s_typed', { result: { content: [], structuredContent: { other: 1 } } });
  expect(tools.s_typed.output.validate(output).issues).toMatchObject([{ path: ['id'] }]);
});

test('a reply over 10 MiB arrives whole', async () => {
  const { call } = await start({ mcpServers: { s: scripted().server } });
  expect((await call('s_big', { chars: 11 * 2 ** 20 })).text).toHaveLength(11 * 2 ** 20);
});

test('a reply past the limit is a lost call that says so', async () => {
  const { fault } = await start({ mcpServers: { s: scripted().server } });
  expect(await fault('s_big', { chars: 129e6 })).toMatchObject({
    kind: 'lost',
    error: { message: expect.stringContaining('over the limit of 128,000,000 bytes') },
  });
});

test('a protocol error is a refusal only if it comes before the tool runs', async () => {
  const { fault } = await start({ mcpServers: { s: scripted().server } });
  const kindOf = async (code) => (await fault('s_reply', { error: { code, message: 'No' } })).kind;
  expect([await kindOf(-32602), await kindOf(-32601), await kindOf(-32603)]).toEqual(['refused', 'refused', 'threw']);
  expect((await fault('s_reply', { error: { code: -32602, message: 'The bank timed out' } })).kind).toBe('lost');
  expect((await fault('s_reply', { result: { content: 'malformed' } })).kind).toBe('threw');
});

test("a server of the newest revision works, and its SDK's own output check is no proof that nothing happened", async () => {
  const args = [join(import.meta.dirname, 'servers/newest.mjs'), 'stdio'];
  const { call, fault, warnings } = await start({ mcpServers: { n: { command: process.execPath, args } } });
  expect(await call('n_echo', { text: 'hi' })).toEqual({ text: 'hi' });
  expect((await fault('n_echo', { text: 1 })).kind).toBe('refused');
  expect((await fault('n_misfit')).kind).toBe('threw');
  expect(await fault('n_ask')).toMatchObject({
    kind: 'reported',
    error: { message: expect.stringContaining('ask its user') },
  });
  expect(warnings).toEqual([]);
});

test('a server that dies loses the call in flight, and is started again for the next', async () => {
  const { server, pids } = scripted();
  const { call, fault, warnings } = await start({ mcpServers: { s: { ...server, env: { API_KEY: 'sk-secret' } } } });
  expect(await fault('s_crash')).toMatchObject({
    kind: 'lost',
    error: { message: 'MCP server "s": it exited with code 9. Its last words: Out of memory, with [API_KEY]' },
  });
  const outputs = await Promise.all([call('s_search'), call('s_search')]);
  expect(pids()).toHaveLength(2);
  expect(outputs).toEqual([{ text: `found by ${pids()[1]}` }, { text: `found by ${pids()[1]}` }]);
  expect(warnings).toEqual([expect.stringContaining('"s" was lost')]);
});

test("a tool's error does not repeat the server's keys", async () => {
  const { fault } = await start({ mcpServers: { s: { ...scripted().server, env: { API_KEY: 'sk-secret' } } } });
  const faults = [
    await fault('s_reply', {
      result: { isError: true, content: text('Bad sk-secret'), structuredContent: { sent: 'sk-secret' } },
    }),
    await fault('s_reply', { error: { code: 1, message: 'Bad sk-secret', data: ['sk-secret'] } }),
  ];
  expect(JSON.stringify(faults).match(/sk-secret|\[API_KEY]/g)).toEqual(Array(4).fill('[API_KEY]'));
});

test('a call after close has no effect and starts nothing', async () => {
  const { server, pids } = scripted();
  const { close, fault, warnings } = await start({ mcpServers: { s: server } });
  await close();
  expect(await fault('s_search')).toEqual({
    kind: 'refused',
    error: expect.objectContaining({ message: expect.stringContaining('closed') }),
  });
  expect([pids().map(isRunning), warnings]).toEqual([[false], []]);
});

test('two servers may offer the same name, but a clash of full names is an error at the start', async () => {
  const [one, two] = [scripted(), scripted()];
  const { call } = await start({ mcpServers: { one: one.server, two: two.server } });
  expect([await call('one_search'), await call('two_search')]).toEqual(
    [one, two].map(({ pids }) => ({ text: `found by ${pids()[0]}` })),
  );
  await expect(mcpTools({ mcpServers: { s: one.server, s_a: two.server } })).rejects.toThrow(
    '"s" and "s_a" both give a tool the name "s_a_search"',
  );
  const { tools } = await start({ mcpServers: { s: { ...one.server, disabledTools: ['a_search'] }, s_a: two.server } });
  expect(tools.s_a_search.description).toBe('Search');
});
