import { memoryStore } from 'planchart';
import { agentWith, giveUp, jumpingClock, spy, step } from '../agent/kit.js';
import { sqlitePlace } from '../stores/sqlite-place.js';

export const stores = [
  ['memory', () => memoryStore()],
  ['SQLite', () => sqlitePlace().open()],
] as const;

export const flight = step('s1', 'flight', { to: 'Oslo' });
export const hotel = step('s2', 'hotel', { to: 'Oslo' });

/** A plan that undoes some steps and then makes some calls, as a list and as a script. */
export const forms = [
  ['a list', (steps, undo = []) => ({ undo, steps, answer: 'ok' })],
  [
    'a script',
    (steps, undo = []) => ({
      script: [
        ...undo.map((id) => `await undo("${id}");`),
        ...steps.map(({ tool, args }) => `await ${tool}(${JSON.stringify(args)});`),
        'finish("ok");',
      ].join('\n'),
    }),
  ],
] as const;

export const everywhere = stores.flatMap(([where, newStore]) =>
  forms.map(([what, planOf]) => ({ name: `${what} on ${where}`, newStore, planOf })),
);

/** Bookings, and agents that share nothing but those and a store, as processes would. `log` has every change. */
export function bookings(given = memoryStore(), more = {}) {
  const clock = jumpingClock();
  const store = inStillTime(given, clock);
  const log = [];
  const hooks = { execute: (_name) => {}, undo: (_name) => {} };
  const booking = (name, options = {}) =>
    spy(
      'write',
      async ({ to }) => {
        await hooks.execute(name);
        log.push(`${name} ${to}`);
        return { ref: `${name} ${to}` };
      },
      {
        async undo({ ref }) {
          await hooks.undo(name);
          log.push(`undo ${ref}`);
        },
        ...options,
      },
    );
  const tools = { flight: booking('flight'), hotel: booking('hotel'), pay: booking('pay', { risk: 'high' }), ...more };
  const agent = (decisions = [], options = {}) =>
    agentWith(tools, Array.isArray(decisions) ? [...decisions, giveUp] : decisions, { store, clock, ...options });
  return { log, hooks, tools, store, clock, agent, undos: () => log.filter((line) => line.startsWith('undo')) };
}

/** A view of a store for a process that dies just after it has stored the first event that `isLast` accepts, or just before. */
export function dyingAfter(store, isLast, { before = false } = {}) {
  let isDead = false;
  async function claim(id, options) {
    const lease = await store.claim(id, options);
    async function append(batch) {
      const index = isDead ? 0 : batch.events.findIndex(isLast);
      if (index < 0) return lease.append(batch);
      const events = batch.events.slice(0, isDead || before ? index : index + 1);
      isDead = true;
      if (events.length) await lease.append({ ...batch, events, status: 'paused' });
      throw new Error('The process died.');
    }
    return overriding(lease, { append });
  }
  return overriding(store, { claim });
}

/** The simulated clock would jump to the run's deadline while a database is at work. */
function inStillTime(target, clock) {
  const held =
    (name) =>
    async (...given) => {
      const found = await clock.hold(Promise.resolve(target[name](...given)));
      return name === 'claim' ? inStillTime(found, clock) : found;
    };
  const names = ['claim', 'read', 'summary', 'list', 'steer', 'append', 'release'];
  return overriding(target, Object.fromEntries(names.map((name) => [name, held(name)])));
}

export const overriding = (target, methods) =>
  new Proxy(target, {
    get: (_, key) => methods[key] ?? (typeof target[key] === 'function' ? target[key].bind(target) : target[key]),
  });
