import { createAgent } from 'planchart';
import { openaiModel } from 'planchart/openai';
import { expect, test, vi } from 'vitest';
import { answerReply, chatServer, chunk, completion, events } from './chat-server.js';

const done = completion(answerReply('Done'));

/** A clock that moves only when the test's server says that time has passed. */
function manualClock() {
  const timers = new Set();
  let now = 0;
  return {
    now: () => now,
    setTimeout(callback, ms) {
      const timer = { callback, setAt: now, at: now + ms };
      timers.add(timer);
      return timer;
    },
    clearTimeout: (timer) => timers.delete(timer),
    hasJustSet: (ms) => [...timers].some(({ setAt, at }) => setAt === now && at === now + ms),
    advance(ms) {
      now += ms;
      for (const timer of [...timers]) if (timer.at <= now && timers.delete(timer)) timer.callback();
    },
  };
}

async function runOn(script, options) {
  const { baseURL, requests } = await chatServer(script);
  const model = openaiModel({ model: 'm', baseURL, price: { inputPerMillion: 1, outputPerMillion: 1 } });
  return { run: await createAgent({ model, tools: {}, ...options }).run('Go'), requests };
}

test('a model that takes 150 s is waited for while it streams', async () => {
  const clock = manualClock();
  async function* slowly() {
    for (const event of [': reading\n\n', chunk({ reasoning: 'Hm' }), chunk({ reasoning: 'Well' })]) {
      clock.advance(50_000);
      yield event;
      await vi.waitFor(() => expect(clock.hasJustSet(120_000)).toBe(true), { timeout: 30_000 });
    }
    yield* done.streamed().events;
  }
  const { run, requests } = await runOn([events(slowly())], { clock });
  expect([run.answer, requests.length, clock.now()]).toEqual(['Done', 1, 150_000]);
});

test.each([
  [599_000, {}, 'done'],
  [601_000, {}, 'waiting'],
  [601_000, { silenceMs: 700_000 }, 'done'],
])('a server that says nothing for %i ms, with the options %j, leaves the run %s', async (ms, options, status) => {
  const clock = manualClock();
  const { run } = await runOn(() => clock.advance(ms) ?? done, { clock, retry: { maxAttempts: 1 }, ...options });
  expect(run.status).toBe(status);
});

test('a model that falls silent once it has begun has two minutes, and the message names the option', async () => {
  const clock = manualClock();
  async function* stalling() {
    yield chunk({ content: '<ans' });
    await vi.waitFor(() => expect(clock.hasJustSet(120_000)).toBe(true), { timeout: 30_000 });
    await new Promise(() => clock.advance(120_000));
  }
  const { run } = await runOn([events(stalling())], { clock, retry: { maxAttempts: 1 } });
  expect(run.requests[0].message).toMatch(/timed out after 120000 ms.*raise silenceMs/);
});

test('a call that is silent for too long is abandoned, counted and priced', async () => {
  const clock = manualClock();
  const silence = () => new Promise(() => clock.advance(1001));
  const { run } = await runOn(silence, { clock, silenceMs: 1000, retry: { maxAttempts: 1 } });
  expect(run).toMatchObject({ status: 'waiting', usage: { modelCalls: 1, estimated: true } });
  expect(run.usage.inputTokens).toBeGreaterThan(100);
  expect(run.usage.usd).toBe(run.usage.inputTokens / 1e6);
});
