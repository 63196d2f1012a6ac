import { limits } from 'planchart';
import { describe, expect, test } from 'vitest';
import * as z from 'zod';
import { spy } from '../agent/kit.js';
import { answerOf, play } from './kit.js';

const input = z.object({ id: z.string(), cents: z.number(), tags: z.array(z.string()).optional() });
const options = () => ({ tools: { refund: spy('write', undefined, { input }), 'crm.find': spy('read') } });

/** What the planner is told of a script that makes a change first, which must not be made. */
async function repairOf(script) {
  const { asked, run } = await play(`await note({})\n${script}`, options());
  expect([asked[1].reason, run.usage.toolCalls]).toEqual(['repair', 0]);
  return asked[1].problems.join(' ');
}

describe('a script is checked before anything runs', () => {
  test.each([
    ['const a = (1', /^Line 2 is not JavaScript/],
    ['import fs from "node:fs"', /no import or export/],
    ['await import("node:fs")', /^Line 2 imports/],
    ['await refnd({})', /^Line 2 uses "refnd", which does not exist. Did you mean refund\?/],
    ['await tools["crm.fnd"]({})', /Did you mean tools\["crm.find"\]\?/],
    ['const orders = []; finish(ordrs)', /Did you mean orders\?/],
    ['await fetch("x")', /reaches nothing but its tools/],
    ['await new Promise((go) => setTimeout(go, 5))', /Use await sleep/],
    ['await derive("x", 1)', /no model for it/],
    ['await refund({ id: 7, cents: 1 })', /^Line 2 has bad arguments for refund: .*id/],
    ['const id = "a"; await refund({ id })', /cents/],
    ['const id = "a"; await refund({ id, cents: 1, tags: [id, 2] })', /tags/],
    ['await refund({ id: "a", cents: 1, amount: 1 })', /amount/],
    ['const id = 12345678901234567891; await echo({ id })', /12345678901234567891, which JavaScript would round/],
    ['await echo({ n: [-0.12345678901234567891] })', /would round/],
  ])('%s gets a repair that names the cause', async (script, problem) => {
    expect(await repairOf(script)).toMatch(problem);
  });

  test('all problems go back at once', async () => {
    expect(await repairOf('x\ny\nawait refund({})')).toMatch(/Line 2.*Line 3.*Line 4/);
  });

  test.each([
    ['a long chain', `finish(${'1 + '.repeat(20_000)}1)`],
    ['many brackets', `finish(${'['.repeat(20_000)}${']'.repeat(20_000)})`],
    ['many blocks', `${'if (1) {'.repeat(500)}${'}'.repeat(500)}`],
    ['too much text', `// ${'x'.repeat(limits.scriptChars)}`],
  ])('%s is a repair, and no crash', async (_, script) => {
    expect(await repairOf(script)).toMatch(/limit|stack/);
  });

  test('an empty script is a repair', async () => {
    expect(await answerOf('// nothing')).toEqual([expect.stringMatching(/empty/)]);
  });

  test('what is computed is not held against a call', async () => {
    const script = `const rest = { id: 'a', cents: 1 }; const key = 'cents'; const third = 0.33333333333333333333
      await refund(rest); await refund({ ...rest }); await refund({ id: 7, ...rest }); await refund({ id: 'a', [key]: third })
      finish(typeof missing)`;
    expect(await answerOf(script, options())).toBe('undefined');
  });
});

describe('what models also send', () => {
  const body = 'const { orders } = await list({})';

  test.each([
    [
      'type annotations',
      `interface O { id: string }\nconst all: O[] = (await list({})).orders as O[]\nfinish(all!.length)`,
    ],
    ['type arguments', `${body}; finish(new Set<string>(orders).size)`],
    ['main() with its call', `async function main() { ${body}; finish(orders.length) }\nawait main()`],
    ['main() with a call that is not awaited', `async function main() { ${body}; finish(orders.length) }\nmain()`],
    ['main() with a handler', `async function main() { ${body}; finish(orders.length) }\nmain().catch(console.error)`],
    ['main() without its call', `async function main() { ${body}; finish(orders.length) }`],
    ['main as an arrow', `const main = async () => { ${body}; finish(orders.length) }`],
    ['a main of another name', `const all = {}\nasync function run() { ${body}; finish(orders.length) }`],
    ['a function that is called at once', `(async () => { ${body}; finish(orders.length) })()`],
    ['a variable named main', `const main = 1; ${body}; finish(orders.length)`],
    [
      'variables named like tools that it does not call',
      `${body}; const note = orders.length, pay = 0; finish(note + pay)`,
    ],
    ['variables named like tools, in another scope', `${body}; finish(orders.map((list) => list.id).length)`],
    [
      'a variable that hides a tool which it calls by tools',
      'const list = await tools.list({}); finish(list.orders.length)',
    ],
    ['its own function, named like a tool', 'const note = (n) => n + 1; finish(note(2))'],
    [
      'a promise that is awaited later',
      'const p = list({}); const [r] = await Promise.all([].concat(p)); finish(r.orders.length)',
    ],
    ['a call that is not awaited', `note({}); ${body}; finish(orders.length)`],
    [
      'Windows line ends and a shebang',
      `#!/usr/bin/env node\r\n'use strict'\r\n${body}\r\nfinish(orders.length) // end`,
    ],
  ])('%s: it runs as meant', async (_, script) => {
    const { run, tools, asked } = await play(script);
    expect([asked[1]?.problems, run.answer, tools.list.calls.length <= 1]).toEqual([undefined, 3, true]);
  });

  test.each(['', 'main()', 'await main()', 'main().catch(console.error)', 'return main()'])(
    'what main returns is what the script returns, if it ends in "%s"',
    async (end) => {
      expect((await play(`async function main() { return 7 }\n${end}`)).asked[1].returned).toBe(7);
    },
  );

  test('types do not move the lines', async () => {
    expect((await answerOf('type A = {\n  a: 1\n}\nconst a: A = null\na.a')).message).toMatch(/^Line 5/);
  });

  test.each([
    ['[1].forEach(async (n) => { await note({ n }) })', /forEach an async function/],
    ['[1].filter(async (n) => await echo({ n }))', /filter an async function/],
    ['[1].filter((n) => echo({ n }))', /await is missing/],
    ['const page = list({}); finish(page.orders)', /promise of list .* await is missing/],
    ['const { orders } = list({})', /await is missing/],
    ['finish(await list({}).orders)', /await is missing/],
    ['if (echo({})) finish(1)', /await is missing/],
    ['const paid = echo({}); if (!paid) finish(1)', /await is missing/],
    ['await note({ ...echo({}) })', /await is missing/],
    ['async function isLate() {}\nif (isLate()) finish(1)', /promise of isLate/],
    ['sleep(1000)', /await is missing/],
    ['const list = await list({})', /variable of that name/],
    ['let echo = 1; await echo({})', /variable of that name/],
    ['for (const pay of [1]) await pay({})', /variable of that name/],
    ['async function pay(n) { return await pay({ n }) }\nawait pay(1)', /variable of that name/],
  ])('%s gets a repair that names the cause', async (script, problem) => {
    expect(await repairOf(`;${script}`)).toMatch(problem);
  });

  test.each([
    'finish([1].map((n) => echo({ n })))',
    'let page; page = list(); try { page.orders } catch {}',
    'await note({ page: list() })',
  ])('a missing await that shows only at run time is named then: %s', async (script) => {
    const { run, made } = await play(script);
    expect([run.replans[0].message, made]).toEqual([expect.stringMatching(/await is missing/), []]);
  });
});
