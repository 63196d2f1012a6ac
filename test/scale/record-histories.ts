// Adds today's workflow histories to the fixtures: npx tsx test/scale/record-histories.ts <label> [scenario...]
// Those already there stand for workflows that are still running somewhere, so they are kept.
import { execFileSync } from 'node:child_process';
import { mkdirSync, writeFileSync } from 'node:fs';
import { startFleet, until } from './fleet.js';
import { planOf } from './fleet-agent.mjs';

const [label, ...only] = process.argv.slice(2);
if (!label) throw new Error('Give a label for the new files, such as the version.');
const folder = new URL('fixtures/histories/', import.meta.url);
mkdirSync(folder, { recursive: true });

const fleet = await startFleet();
const client = await fleet.client('recorded');
const workflowOf = (id) => fleet.temporal.client.workflow.getHandle(`recorded/${id}`);
const start = (id, tools, options = {}) => client.run(JSON.stringify(planOf(id, tools)), { id, ...options });
async function underWay(id) {
  fleet.provider.hold(`${id}/1`);
  await start(id, ['book'], { wait: false });
  await until(() => fleet.provider.callsOf(`${id}/`).length);
}
const approve = (by, { id, requests }) => by.respond(id, requests[0].id, { type: 'approve' });

let worker = await fleet.worker('recorded', { agent: { without: 'mail' } });
const scenarios = {
  approved: async (id) => approve(client, await start(id, ['pay'])),
  async crashed(id) {
    await underWay(id);
    await worker.end('SIGKILL');
    worker = await fleet.worker('recorded', { agent: { without: 'pay' } });
  },
  async failed(id) {
    await approve(client, await fleet.agent().run(JSON.stringify(planOf(id, ['pay'])), { id })).catch(() => {});
  },
  'cancelled-under-way': (id) => underWay(id).then(() => client.cancel(id)),
  'cancelled-waiting': (id) => client.run('Ask me', { id }).then(() => client.cancel(id)),
  'cancelled-by-temporal': (id) => underWay(id).then(() => workflowOf(id).cancel()),
  async 'answered-outside'(id) {
    const { requests } = await client.run('Ask me', { id });
    await until(async () => (await workflowOf(id).describe()).historyLength > 20, 500);
    await fleet.agent().respond(id, requests[0].id, { type: 'answer', text: 'This' });
  },
  slept: (id) => client.run('Sleep', { id, plan: { script: 'await sleep(7000); finish(1)' } }),
  async 'cancelled-asleep'(id) {
    await client.run('Sleep', { id, plan: { script: 'await sleep(86_400_000)' }, wait: false });
    await until(async () =>
      (await workflowOf(id).fetchHistory()).events.some((one) => one.timerStartedEventAttributes),
    );
    await client.cancel(id);
  },
  async continued(id) {
    await client.run('Ask me', { id });
    const { runId } = await workflowOf(id).describe();
    while ((await workflowOf(id).describe()).runId === runId) await client.resume(id);
    save('continuing', id, '--run-id', runId);
    await client.cancel(id);
  },
};

const ofThisMachine = /^(identity|stackTrace|workerVersion|binaryChecksum|workerInstanceKey|prevAutoResetPoints)$/;
function save(name, id, ...more) {
  const args = ['workflow', 'show', '-w', `recorded/${id}`, '--address', fleet.temporal.address, '-o', 'json', ...more];
  const env = { ...process.env, TEMPORAL_VERSION_CHECK_DISABLED: '1' };
  const shown = execFileSync('temporal', [...args, '--disable-config-file', '--disable-config-env'], { env });
  const { events } = JSON.parse(String(shown), (key, value) => (ofThisMachine.test(key) ? undefined : value));
  const text = `{"events":[\n${events.map((event) => JSON.stringify(event)).join(',\n')}\n]}\n`;
  writeFileSync(new URL(`${label}-${name}.json`, folder), text, { flag: 'wx' });
}

try {
  for (const [id, play] of Object.entries(scenarios)) {
    if (only.length && !only.includes(id)) continue;
    await play(id);
    await until(async () => (await workflowOf(id).describe()).closeTime, 200);
    save(id, id);
  }
} finally {
  await fleet.stop();
}
