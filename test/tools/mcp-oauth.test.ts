import { readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { createAgent, memoryStore } from 'planchart';
import { mcpTools } from 'planchart/mcp';
import { scriptedPlanner } from 'planchart/testing';
import { expect, test, vi } from 'vitest';
import { eventually, workspace } from '../cli/kit.js';
import { tempFolder } from '../temp-folder.js';
import { guarded } from './servers/guarded.js';
import { serve } from './servers/serve.js';
import { start } from './servers/start.js';

/** What a browser does with the address, when its user agrees. */
const browse = ({ url }) => fetch(url).then((page) => page.text());

async function bank(entry = {}) {
  const server = await guarded();
  const onSignIn = vi.fn(browse);
  const options = { mcpServers: { bank: { url: server.url, ...entry } }, tokenFolder: join(tempFolder(), 'tokens') };
  return { ...server, onSignIn, options, connect: () => start({ ...options, onSignIn }) };
}

test('a person signs in once, and the tokens are in a file that only its owner can read', async () => {
  const { connect, onSignIn, options, requests } = await bank({ headers: { 'X-Tenant': 'acme' } });
  expect(await (await connect()).call('bank_pay')).toEqual({ text: 'paid 1' });
  expect(await (await start(options)).call('bank_pay')).toEqual({ text: 'paid 2' });
  expect(onSignIn.mock.calls).toEqual([[{ server: 'bank', url: expect.stringContaining('code_challenge=') }]]);
  const { tokenFolder } = options;
  const paths = [tokenFolder, ...readdirSync(tokenFolder).map((name) => join(tokenFolder, name))];
  expect(paths.map((path) => statSync(path).mode & 0o777)).toEqual([0o700, 0o600]);
  expect(new Set(requests.filter(({ headers }) => headers['x-tenant']).map(({ path }) => path))).toEqual(
    new Set(['/mcp']),
  );
});

test('a token that has run out is renewed, and each call in flight is made once', async () => {
  const { connect, provider, onSignIn, paid } = await bank();
  const { call } = await connect();
  provider.tokens.clear();
  await Promise.all([call('bank_pay'), call('bank_pay'), call('bank_pay')]);
  expect([paid.length, onSignIn.mock.calls.length]).toEqual([3, 1]);
});

test('once access is revoked a call has no effect, and a new sign-in anywhere mends it', async () => {
  const { connect, provider } = await bank();
  const { call, fault } = await connect();
  provider.tokens.clear();
  provider.refreshTokens.clear();
  expect(await fault('bank_pay')).toMatchObject({
    kind: 'refused',
    error: { message: expect.stringContaining('needs a sign-in') },
  });
  await connect();
  expect(await call('bank_pay')).toEqual({ text: 'paid 1' });
});

test('no token reaches the journal, even from an error that repeats it', async () => {
  const { connect, provider } = await bank();
  const { tools } = await connect();
  const steps = ['pay', 'leak'].map((id) => ({ id, tool: `bank_${id}`, args: {} }));
  const planner = scriptedPlanner([{ steps }, { impossible: 'No account' }]);
  const store = memoryStore();
  const { id } = await createAgent({ tools, planner, store, approval: 'never', undoOnAbort: false }).run('Pay');
  const journal = JSON.stringify(await store.read(id));
  expect(journal).toContain('No account for [token]');
  for (const token of [provider.issued[0].access_token, provider.issued[0].refresh_token])
    expect(journal).not.toContain(token);
});

test("a server's tokens are not sent to another address of the same name", async () => {
  const [first, second] = [await bank(), await guarded()];
  await first.connect();
  const moved = { ...first.options, mcpServers: { bank: { url: second.url } } };
  await expect(mcpTools(moved)).rejects.toThrow(/"bank" did not start: HTTP 401: it needs a sign-in.*"onSignIn"/);
  expect(second.requests.map(({ headers }) => headers.authorization)).toEqual([undefined]);
});

test.each([
  [{ oauth: { clientId: 'mine', clientSecret: 'sk-secret', scopes: 'pay' } }],
  [{ auth: { CLIENT_ID: 'mine', CLIENT_SECRET: 'sk-secret', scopes: ['pay'] } }],
])('a client that was registered by hand is used: %j', async (entry) => {
  const { options, provider, requests } = await bank(entry);
  const onSignIn = ({ url }) => {
    const redirect_uris = [new URL(url).searchParams.get('redirect_uri')];
    provider.clientsStore.registerClient({ client_id: 'mine', client_secret: 'sk-secret', redirect_uris });
    return browse({ url });
  };
  expect(await (await start({ ...options, onSignIn })).call('bank_pay')).toEqual({ text: 'paid 1' });
  expect(requests.map(({ path }) => path)).not.toContain('/register');
});

test('a return with the wrong state is ignored, and a refusal fails the start', async () => {
  const { options } = await bank();
  const statuses = [];
  const onSignIn = async ({ url }) => {
    const { redirect_uri, state } = Object.fromEntries(new URL(url).searchParams);
    statuses.push((await fetch(`${redirect_uri}?code=1&state=other`)).status);
    await fetch(`${redirect_uri}?error=access_denied&state=${state}`);
  };
  await expect(mcpTools({ ...options, onSignIn })).rejects.toThrow('signing in failed: the answer was "access_denied"');
  expect(statuses).toEqual([400]);
});

test('a server that wants a key and has no OAuth says so', async () => {
  const { url } = await serve((request) => new Response('No', { status: request.url.endsWith('/mcp') ? 401 : 404 }));
  const options = { mcpServers: { web: { url } }, tokenFolder: tempFolder(), onSignIn: expect.unreachable };
  await expect(mcpTools(options)).rejects.toThrow(
    /HTTP 401, and signing in failed: .*If it takes a key, check "headers"/s,
  );
});

test('the command line prints the address, and its next run needs no sign-in', async () => {
  const { url } = await guarded();
  const { start, cli, write, env } = workspace();
  write('mcp.json', { mcpServers: { bank: { url } }, overrides: { bank_pay: { risk: 'low' } } });
  write('plan.json', { steps: [{ id: 'a', tool: 'bank_pay', args: {} }], answer: { $from: 'a/text' } });
  const args = ['run', 'Pay', '--mcp', 'mcp.json', '--plan', 'plan.json', '--json'];
  const { seen, ended } = start(args);
  await eventually(() => seen.stderr).toMatch(/open http\S+\n/);
  await browse({ url: /open (http\S+)/.exec(seen.stderr)[1] });
  expect([(await ended).json().answer, (await cli(...args)).json().answer]).toEqual(['paid 1', 'paid 2']);
  expect(readdirSync(join(env.HOME, '.config/planchart/mcp-tokens'))).toHaveLength(1);
});
