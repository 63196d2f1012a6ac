// Throughput, cost and failover on PostgreSQL and Temporal, as JSON lines: npx tsx test/bench/scale.ts [--quick]
// It needs Linux and a build in dist/, and finds or installs the servers as the scale tests do.
import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import pg from 'pg';
import { startFleet, until } from '../scale/fleet.js';
import { planOf } from '../scale/fleet-agent.mjs';

const size = process.argv.includes('--quick') ? 0.2 : 1;
const times = (count, make) => Promise.all(Array.from({ length: count }, (_, n) => make(n)));
const report = (name, value, unit, target = null) =>
  console.log(JSON.stringify({ name, value: Number(value.toPrecision(3)), unit, target }));

const fleet = await startFleet();
const database = new pg.Client(fleet.postgres.url);
const select = async (sql) => (await database.query(sql)).rows;

/** A process's time on a core so far, over all of its threads. Linux counts it in hundredths of a second. */
function cpuMs(pid) {
  const [user, system] = readFileSync(`/proc/${pid}/stat`, 'latin1').split(') ')[1].split(' ').slice(11);
  return (Number(user) + Number(system)) * 10;
}

/** Does the work, and gives the seconds that it took and the CPU ms that each part spent meanwhile. */
async function measure(workerPid, work) {
  const look = async () => ({
    postgres: new Map((await select('select pid from pg_stat_activity')).map(({ pid }) => [pid, cpuMs(pid)])),
    temporal: cpuMs(fleet.temporal.pid()),
    worker: cpuMs(workerPid),
    at: performance.now(),
  });
  const before = await look();
  await work();
  const after = await look();
  return {
    seconds: (after.at - before.at) / 1000,
    postgres: [...after.postgres].reduce((sum, [pid, ms]) => sum + ms - (before.postgres.get(pid) ?? 0), 0),
    temporal: after.temporal - before.temporal,
    worker: after.worker - before.worker,
  };
}

/** Each step is a write that does nothing: the steps of a run go in turn, and each waits for a synced commit. */
async function finish(agent, steps) {
  const { status } = await agent.run('Measure', { plan: planOf('step', Array(steps).fill('instant')) });
  if (status !== 'done') throw new Error(`A run was ${status}.`);
}

async function withoutTemporal() {
  const [agent, steps] = [fleet.agent(), 200 * size];
  await times(20, () => finish(agent, 50));
  const bytes = async () => Number((await select('select pg_database_size(current_database()) as n'))[0].n);
  const before = await bytes();
  const spent = await measure(process.pid, () => times(100, () => finish(agent, steps)));
  report('PostgreSQL, 100 runs in one process', (100 * steps) / spent.seconds, 'steps/s', 1000);
  report('Driver CPU, without Temporal', spent.worker / (100 * steps), 'ms/step');
  report('PostgreSQL CPU, commits shared', spent.postgres / (100 * steps), 'ms/step');
  report('PostgreSQL disk', ((await bytes()) - before) / (100 * steps), 'bytes/step');

  // As in a large fleet whose steps are slow, where a worker seldom has two appends to commit together.
  const apart = await times(16, () => fleet.agent());
  await Promise.all(apart.map((one) => finish(one, 5)));
  const alone = await measure(process.pid, () => Promise.all(apart.map((one) => finish(one, steps))));
  report('PostgreSQL, 16 stores with one run each', (16 * steps) / alone.seconds, 'steps/s');
  report('PostgreSQL CPU, a commit for each step', alone.postgres / (16 * steps), 'ms/step');
  await Promise.all([agent, ...apart].map(({ store }) => store.close()));
}

/** Starts runs, and resolves to their ids once the first call of each is in flight. */
function holding(client, prefix, count) {
  return times(count, async (n) => {
    const id = `${prefix}-${n}`;
    fleet.provider.hold(`${id}/1`);
    await client.run('Measure', { id, plan: planOf(id, ['book', 'book']), wait: false });
    await until(() => fleet.provider.callsOf(`${id}/`).length, 100);
    return id;
  });
}

async function withTemporal() {
  const [client, { pid }] = await Promise.all([fleet.client('load'), fleet.worker('load')]);
  const [steps, rounds] = [200 * size, 5 * size];
  await times(20, () => finish(client, 50));
  const long = await measure(pid, () => times(100, () => finish(client, steps)));
  report('PostgreSQL and Temporal, 100 runs on one worker', (100 * steps) / long.seconds, 'steps/s', 1000);
  report('Worker CPU, long runs', long.worker / (100 * steps), 'ms/step');

  const short = await measure(pid, () =>
    times(50, async () => {
      for (let round = 0; round < rounds; round++) await finish(client, 1);
    }),
  );
  report('PostgreSQL and Temporal, runs of one step', (50 * rounds) / short.seconds, 'runs/s');
  for (const [name, part] of Object.entries({ Temporal: 'temporal', Worker: 'worker', PostgreSQL: 'postgres' })) {
    report(`${name} CPU, runs of one step`, short[part] / (50 * rounds), 'ms/run');
  }

  const idle = await measure(pid, () => sleep(5000 * size));
  await holding(client, 'held', 100);
  const held = await measure(pid, () => sleep(10_000 * size));
  report('Temporal CPU, holding a run', (held.temporal / held.seconds - idle.temporal / idle.seconds) / 100, 'ms/s');
}

/** From the signal until the last of the worker's ten runs is driven by another, with every setting at its default. */
async function failover(signal) {
  const [client, doomed] = await Promise.all([fleet.client(signal), fleet.worker(signal)]);
  const ids = await holding(client, signal, 10);
  await fleet.worker(signal);
  const since = Date.now();
  doomed.signal(signal);
  const resumedAt = ids.map(async (id) => {
    for await (const { type, at } of client.events(id, { follow: true })) {
      if (type === 'run.resumed' && at > since) return at;
    }
    throw new Error(`Run ${id} ended without being taken up.`);
  });
  report(`Failover after ${signal}`, (Math.max(...(await Promise.all(resumedAt))) - since) / 1000, 's', 15);
}

try {
  await database.connect();
  await withoutTemporal();
  await withTemporal();
  for (const signal of ['SIGKILL', 'SIGSTOP']) {
    await fleet.killWorkers();
    await failover(signal);
  }
} finally {
  await database.end();
  await fleet.stop();
}
