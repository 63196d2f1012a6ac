import { simulatedClock } from 'planchart/testing';
import { describe, expect, test } from 'vitest';
import { agentWith, journalOf, plan, statuses, step } from '../agent/kit.js';
import { provider, tool } from './provider.js';

const charging = (api, more = {}) => tool('write', (input, { key }) => api.send('POST', '/', { ...input, key }), more);
const once = plan(step('s1', 'charge'));

describe('after a 504', () => {
  /** Default settings, on a clock that stands still during real I/O. */
  async function chargeThrough(first) {
    const clock = simulatedClock();
    const api = await provider(({ n, commit }) => (n === 1 ? first(clock, commit) : [200, commit()]));
    const post = (key) =>
      api.send('POST', '/', { key }).catch(async (response) => {
        throw Object.assign(new Error(await response.text()), { status: response.status });
      });
    const charge = tool('write', (_input, { key }) => clock.hold(post(key)), {
      reconcile: (input, context) => clock.hold(api.reconcile(input, context)),
    });
    const start = clock.now();
    const run = await agentWith({ charge }, [once], { clock, retry: undefined }).run('Charge once');
    return { run, api, tookMs: clock.now() - start };
  }

  test.each([3000, 55_000])('a charge that commits %i ms later is not made twice', async (lateMs) => {
    const { run, api } = await chargeThrough((clock, commit) => clock.setTimeout(commit, lateMs) && [504]);
    expect(run).toMatchObject({ status: 'done', steps: [{ output: api.made[0] }] });
    expect([api.requests.length, api.made.length]).toEqual([1, 1]);
  });

  test('a charge that never commits is made again, but only once it has had its time', async () => {
    const { run, api, tookMs } = await chargeThrough(() => [504]);
    expect([run.status, api.requests.length, api.made.length]).toEqual(['done', 2, 1]);
    expect(tookMs).toBeGreaterThanOrEqual(60_000);
  });
});

describe("when a write's second request gets a 429", () => {
  async function order(withReconcile, decisions = []) {
    const api = await provider(({ method, commit }) => (method === 'POST' ? [200, commit()] : [429]));
    const execute = async (_input, { key }) => api.send('GET', `/${(await api.send('POST', '/', { key })).id}`);
    const charge = tool('write', execute, withReconcile ? { reconcile: api.reconcile } : {});
    return { api, run: await agentWith({ charge }, [once, ...decisions]).run('Order once') };
  }

  test('reconcile finds the order', async () => {
    const { api, run } = await order(true);
    expect([run.status, statuses(run), api.made.length]).toEqual(['done', { s1: 'succeeded' }, 1]);
  });

  test('without reconcile it is not retried, and an abort lists it as uncertain', async () => {
    const { api, run } = await order(false, [{ impossible: 'The shop is busy' }]);
    expect(run).toMatchObject({ status: 'aborted', outstanding: [{ stepId: 's1', certain: false }] });
    expect(api.made.length).toBe(1);
  });

  test('the same call in a new plan needs an approval', async () => {
    const { api, run } = await order(false, [plan(step('s2', 'charge'), step('s3', 'charge', { n: 2 }))]);
    expect(run).toMatchObject({ status: 'waiting', requests: [{ kind: 'approval' }] });
    expect(api.made.length).toBe(1);
  });
});

test.each([409, 499])('a %i leaves the outcome unknown, even from an atomic tool', async (status) => {
  const api = await provider(({ commit }) => commit() && [status]);
  const run = await agentWith({ charge: charging(api, { atomic: true }) }, [once]).run('Charge once');
  expect([run.status, statuses(run), api.made.length]).toEqual(['waiting', { s1: 'unknown' }, 1]);
});

test.each([
  ['is atomic', () => ({ atomic: true })],
  ['has a reconcile', (api) => ({ reconcile: api.reconcile })],
])('a declined charge by a tool that %s leaves nothing outstanding', async (_name, more) => {
  const api = await provider(() => [402]);
  const run = await agentWith({ charge: charging(api, more(api)) }, [once, { impossible: 'Declined' }]).run('Charge');
  expect([run.status, statuses(run), run.outstanding]).toEqual(['aborted', { s1: 'failed' }, []]);
});

test.each([
  [true, 'aborted', 'failed'],
  [false, 'waiting', 'unknown'],
])('with atomic %s, a provider that is down leaves the run %s', async (atomic, status, stepStatus) => {
  const api = await provider(() => [200]);
  api.close();
  const run = await agentWith({ charge: charging(api, { atomic }) }, [once, { impossible: 'Down' }]).run('Charge');
  expect([run.status, statuses(run)]).toEqual([status, { s1: stepStatus }]);
});

describe('a rate limit', () => {
  const google = [403, { error: { errors: [{ domain: 'usageLimits', reason: 'rateLimitExceeded' }] } }];

  test.each([
    ['a read', 'read', () => ({})],
    ['an idempotent call', 'idempotent', () => ({})],
    ['an atomic write', 'write', () => ({ atomic: true })],
    ['a write that reconcile does not find', 'write', (api) => ({ reconcile: api.reconcile })],
  ])('that Google gives as a 403 is retried for %s', async (_name, effect, more) => {
    const api = await provider(({ n, commit }) => (n === 1 ? google : [200, commit()]));
    const charge = charging(api, { effect, ...more(api) });
    const run = await agentWith({ charge }, [once]).run('Go');
    expect([run.status, run.steps[0].attempts, api.made.length]).toEqual(['done', 2, 1]);
  });

  test('that GitHub gives as a 403 is waited out until its reset', async () => {
    const reset = Math.ceil(Date.now() / 1000 + 0.2);
    const headers = { 'x-ratelimit-remaining': '0', 'x-ratelimit-reset': String(reset) };
    const api = await provider(({ n }) => (n === 1 ? [403, { message: 'Forbidden' }, headers] : [200]));
    const run = await agentWith({ charge: charging(api, { effect: 'read' }) }, [once]).run('Go');
    expect(run.status).toBe('done');
    // Timers may fire a little before the wall clock says that they are due.
    expect(api.requests[1].at).toBeGreaterThan(reset * 1000 - 50);
  });
});

test('the body of a thrown Response reaches the planner and the journal, and its credentials reach neither', async () => {
  const secret = 'S3CR3Tx9Zq81LmN0';
  const body = {
    code: 'insufficient_funds',
    client_secret: secret,
    upstream: JSON.stringify({ botToken: secret }),
    hint: `Tried postgres://app:${secret}/x@db.test with authorization: bearer ${secret}`,
  };
  const api = await provider(() => [402, body, { 'set-cookie': `sid=${secret}` }]);
  const charge = tool('write', () => api.send('POST', '/', { private_token: secret }));
  const agent = agentWith({ charge }, [once, { impossible: 'Declined' }]);
  const run = await agent.run('Charge');
  for (const seen of [agent.asked[1], await journalOf(agent, run.id), run]) {
    expect(JSON.stringify(seen)).toContain('insufficient_funds');
    expect(JSON.stringify(seen)).not.toContain(secret);
  }
});
