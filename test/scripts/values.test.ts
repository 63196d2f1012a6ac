import { execFileSync } from 'node:child_process';
import { describe, expect, test } from 'vitest';
import * as z from 'zod';
import { journalOf, jumpingClock, spy } from '../agent/kit.js';
import { answerOf, play } from './kit.js';

describe('time', () => {
  test("Date.now() is the script's start, moved only by sleep", async () => {
    const clock = jumpingClock(1e12);
    const slow = spy('read', () => clock.sleep(5000));
    const script = `const seen = [Date.now()]; await slow(); seen.push(+new Date())
      await Promise.all([sleep(30), sleep(10)]); finish([...seen, Date.now()])`;
    expect(await answerOf(script, { clock, tools: { slow } })).toEqual([1e12, 1e12, 1e12 + 30]);
  });

  test("the zone is the host's by default, and is recorded at the start", async () => {
    const { agent, run } = await play('finish(new Date(0).getTimezoneOffset())', { timeZone: undefined });
    expect((await journalOf(agent, run.id))[0].timeZone).toBe(Intl.DateTimeFormat().resolvedOptions().timeZone);
    expect(run.answer).toBe(new Date(0).getTimezoneOffset());
  });

  // Every other hour around each change of clocks in these zones in 2027.
  const dates = `const all = []
    for (const [month, day] of [[2, 14], [2, 28], [3, 4], [9, 3], [9, 31], [10, 7]]) {
      for (let hour = -12; hour < 24; hour += 2) {
        const local = new Date(2027, month, day, hour, 30)
        const text = new Date(Date.UTC(2027, month, day, hour, 30)).toISOString().slice(0, 16)
        const set = (method, ...args) => new Date(local)[method](...args)
        all.push([+local, local.getHours(), local.getDay(), local.getTimezoneOffset(), +new Date(text), Date.parse(text.replace('T', ' ')),
          +new Date(text.slice(0, 10)), +new Date(text + '+02:00'), +new Date(local.toDateString()), +new Date(local.toString()),
          set('setHours', 0, 0, 0, 0), set('setDate', local.getDate() + 1), set('setMonth', 0), local instanceof Date])
      }
    }`;

  test.each(['America/New_York', 'Europe/Lisbon', 'Australia/Lord_Howe', 'Asia/Kathmandu', 'UTC'])(
    'local times in %s are those of Node, also around a change of clocks',
    async (timeZone) => {
      const expected = execFileSync(process.execPath, ['-p', `${dates}; JSON.stringify(all)`], {
        env: { TZ: timeZone },
      });
      expect(await answerOf(`${dates}; finish(all)`, { timeZone })).toEqual(JSON.parse(String(expected)));
    },
  );
});

test('JSON.parse keeps the digits of a number that JavaScript would round', async () => {
  const script = `const text = '{"id":9007199254740993,"n":1e3,"third":0.3333333333333333}'
    finish([JSON.parse(text), JSON.parse(text, (key, value) => (key === 'n' ? value + 1 : value)).n])`;
  expect(await answerOf(script)).toEqual([{ id: '9007199254740993', n: 1000, third: 1 / 3 }, 1001]);
});

test('the planner is told of a guessed field in a script that only returns', async () => {
  const { asked } = await play('return (await list({})).orders.filter((order) => order.daysLate > 0)');
  expect(asked[1]).toMatchObject({ reason: 'continue', returned: [] });
  expect(JSON.stringify(asked[1])).toMatch(/daysLate.{1,3} from list, which no output has had/);
});

test('Math.random differs between calls, scripts and runs', async () => {
  const scripts = ['const first = [Math.random(), Math.random()]', 'finish([...first, Math.random()])'];
  const all = [...(await answerOf(scripts)), ...(await answerOf(scripts))];
  expect([new Set(all).size, all.every((n) => n >= 0 && n < 1)]).toEqual([6, true]);
});

describe('toLocale… and localeCompare are right or throw', () => {
  test.each([
    '(1234567.891).toLocaleString("de-DE", { style: "currency", currency: "EUR" })',
    '(12345678901234567890n).toLocaleString("en-IN")',
    '[1234.5, 2e6].toLocaleString("de-DE")',
    'new Date(0).toLocaleDateString("pt-PT", { timeZone: "Asia/Tokyo", dateStyle: "full" })',
    'new Date(NaN).toLocaleTimeString("en-US")',
    '["ä", "z", "a", "B"].sort((a, b) => a.localeCompare(b, "sv"))',
    '["a10", "a9"].sort((a, b) => a.localeCompare(b, "en", { numeric: true }))',
    '["I".toLocaleLowerCase("tr"), "i".toLocaleUpperCase("tr")]',
  ])('%s', async (code) => {
    expect(await answerOf(`finish(${code})`)).toEqual(new Function(`return ${code}`)());
  });

  test("with no locale they use en-US, and the run's zone", async () => {
    const script = 'finish([(1234.5).toLocaleString(), new Date(0).toLocaleDateString()])';
    expect(await answerOf(script, { timeZone: 'America/Lima' })).toEqual(['1,234.5', '12/31/1969']);
  });

  test('a bad locale throws', async () => {
    expect(await answerOf('try { (1).toLocaleString("not a locale") } catch (e) { finish(e.name) }')).toBe(
      'RangeError',
    );
  });
});

describe('a large number reaches the next call digit for digit, or that call is not made', () => {
  const options = (id) => ({
    tools: {
      find: spy('read', () => ({ id })),
      use: spy('write', ({ id }) => id, { input: z.object({ id: z.bigint() }) }),
    },
  });

  test('as text, or as a bigint', async () => {
    const script = 'const { id } = await find(); finish([await use({ id }), await use({ id: BigInt(id) + 2n })])';
    expect(await answerOf(script, options(2n ** 63n + 1n))).toEqual(['9223372036854775809', '9223372036854775811']);
  });

  test('not once it has been a number', async () => {
    const { run, tools } = await play('await use({ id: Number((await find()).id) })', options(2n ** 63n + 1n));
    expect([run.replans[0].trigger, tools.use.calls]).toEqual(['tool-error', []]);
  });
});

test('text of any kind goes through unchanged', async () => {
  const text = 'nul \0, a lone \ud800, \u2028, 😀, ` "\\';
  const read = spy('read', () => text);
  expect(await answerOf('finish((await echo({ text: await read() })).text)', { tools: { read } })).toBe(text);
});
