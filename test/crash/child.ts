// A process that makes one call of an agent when it is told to, and reports what came of it, unless it is killed first.
import { once } from 'node:events';
import { agents, carryOn, die, storeAt } from './agents.js';

const job = JSON.parse(process.argv[2]);
const store = storeAt(job.file);

/** A boundary is the moment before a commit, or the moment after it. They are numbered from 1. */
let boundaries = 0;
let isDying = false;
async function claim(id, options) {
  const lease = await store.claim(id, options);
  async function append(batch) {
    if (isDying) return new Promise(() => {});
    if (++boundaries === job.dieAtBoundary) die();
    // On a busy machine a short backoff is over before its commit, which would then hold the next attempt too,
    // in this batch or in the next.
    const kept = batch.events.findIndex(({ type }) => type === job.dieAfter) + 1;
    isDying = kept > 0;
    await lease.append(kept ? { ...batch, events: batch.events.slice(0, kept) } : batch);
    if (++boundaries === job.dieAtBoundary || kept) die();
  }
  return {
    cancelRequested: lease.cancelRequested,
    contested: lease.contested,
    held: () => lease.held(),
    release: () => lease.release(),
    append,
  };
}

const released = new Promise((resolve) => process.on('message', (message) => message === 'release' && resolve(0)));
const agent = agents[job.agent](job, { ...store, claim }, job.held ? released : Promise.resolve());
const calls = {
  ...agent,
  carryOn: (id) => carryOn(agent, id),
  runAll: (ids, plan) => Promise.all(ids.map((id) => agent.run('Go', { id, plan }))),
};

process.send('ready');
await once(process, 'message');
const [method, ...args] = job.call;
const report = await calls[method](...args).then(
  (run) => ({ run, boundaries }),
  ({ code, message }) => ({ code, message }),
);
await store.close();
process.send(report, () => process.disconnect());
