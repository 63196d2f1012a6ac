import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { tempFolder } from '../temp-folder.js';
import { startFleet, until } from './fleet.js';
import { planOf } from './fleet-agent.mjs';

const folder = tempFolder(afterAll);
let fleet: Awaited<ReturnType<typeof startFleet>>;
beforeAll(async () => {
  fleet = await startFleet();
  const config = `import { fleetAgent } from ${JSON.stringify(resolve(import.meta.dirname, 'fleet-agent.mjs'))};
    export default fleetAgent(${JSON.stringify(fleet.settings)});`;
  writeFileSync(join(folder, 'agent.mjs'), config);
}, 180_000);
afterAll(async () => {
  await fleet?.stop();
});

function planchart(...args) {
  const env = { PATH: process.env.PATH, XDG_STATE_HOME: folder, TEMPORAL_ADDRESS: fleet.temporal.address };
  const child = spawn(process.execPath, [resolve(import.meta.dirname, '../../dist/cli.js'), ...args], {
    cwd: folder,
    env,
  });
  onTestFinished(() => child.kill('SIGKILL'));
  let output = '';
  for (const stream of [child.stdout, child.stderr]) stream.on('data', (text) => (output += text));
  return { child, ended: once(child, 'close').then(([code]) => ({ code, output })) };
}
const agentFlags = () => ['--config', 'agent.mjs', '--db', fleet.postgres.url];

test('planchart worker drives runs, hands them over on SIGTERM, and exits with 0', async () => {
  const client = await fleet.client('planchart');
  const first = planchart('worker', ...agentFlags(), '--grace', '100ms');
  fleet.provider.hold('order/1');
  const running = client.run('Order', { plan: planOf('order', ['book', 'book']) });
  await until(() => fleet.provider.calls.length);
  first.child.kill('SIGTERM');
  expect(await first.ended).toEqual({ code: 0, output: expect.stringMatching(/^Taking runs.*\nHanding over.*\n$/) });

  const second = planchart('worker', ...agentFlags());
  expect((await running).status).toBe('done');
  expect(fleet.provider.calls.map(({ pid }) => pid)).toEqual([first.child.pid, second.child.pid]);
});

test('a run that a worker left waiting can be approved with the command, and its workflow then closes', async () => {
  const client = await fleet.client('desk');
  planchart('worker', ...agentFlags(), '--task-queue', 'desk');
  expect((await client.run('Pay', { id: 'desk', plan: planOf('desk', ['pay']) })).status).toBe('waiting');
  expect(await planchart('approve', 'desk', ...agentFlags()).ended).toMatchObject({ code: 0 });
  expect(await fleet.temporal.client.workflow.getHandle('desk/desk').result()).toBe('done');
  expect(fleet.provider.callsOf('desk/')).toHaveLength(1);
});

test.each([
  ['no store', () => ['--config', 'agent.mjs'], /Give --db/],
  ['no tools', () => ['--db', fleet.postgres.url], /Give --config or --mcp/],
  [
    'a namespace that does not exist',
    () => [...agentFlags(), '--namespace', 'absent'],
    /Cannot use Temporal.*"absent"/s,
  ],
])('with %s, it says so and exits with 2', async (_, flags, message) => {
  expect(await planchart('worker', ...flags()).ended).toEqual({ code: 2, output: expect.stringMatching(message) });
});
