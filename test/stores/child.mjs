// Drives a store in a process of its own: node child.mjs <file or URL> <options as JSON> <scene> [argument]
import { createInterface } from 'node:readline';

const [target, options, scene, argument] = process.argv.slice(2);
const open = target.startsWith('postgres')
  ? (await import('../../src/stores/postgres.ts')).postgresStore
  : (await import('../../src/stores/sqlite.ts')).sqliteStore;
const { batch, codeOf, driver, event, start } = await import('../../src/testing/store-checks.ts');

const input = createInterface({ input: process.stdin });
const lines = input[Symbol.asyncIterator]();
const say = (value) => console.log(JSON.stringify(value));
async function cue(value) {
  say(value);
  await lines.next();
}

await cue('ready');
const store = open(target, JSON.parse(options));

const scenes = {
  async hold() {
    const lease = await start(store, 'a');
    await cue('holding');
    return { held: lease.held(), append: await codeOf(lease.append(batch(2, 9))) };
  },
  async race() {
    await cue(await codeOf(store.claim('a', driver)));
  },
  async holdThread() {
    const lease = await start(store, 'a', { thread: 'chat' });
    await cue('holding');
    return codeOf(lease.append(batch(2)));
  },
  async join() {
    const isNew = !(await store.summary(argument));
    await cue(
      await codeOf(store.claim(argument, isNew ? { ...driver, create: { goal: '', thread: 'chat' } } : driver)),
    );
  },
  steer: () => store.steer(argument ?? 'a', `From ${process.pid}`),
  async write() {
    for (let run = 0; run < 10; run++) {
      const lease = await start(store, `${argument}-${run}`);
      for (let seq = 2; seq <= 10; seq++) await lease.append(batch(seq, seq, { sync: seq === 5 }));
      await lease.release();
    }
    return 'written';
  },
  async follow() {
    input.close();
    const changed = store.changed('a', 1, new AbortController().signal);
    say('following');
    await changed;
    return (await store.read('a')).length;
  },
  async fill() {
    const lease = await start(store, 'a');
    const large = batch(2, 2, { events: [event(2, 'x'.repeat(8_000_000))] });
    const other = await start(store, 'b');
    const codes = await Promise.all([lease.append(large), other.append(batch(2))].map(codeOf));
    await lease.release();
    await (await store.claim('a', driver)).append(batch(2));
    return codes;
  },
};

say((await scenes[scene]()) ?? null);
input.close();
