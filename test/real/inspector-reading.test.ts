// Finding one's way in the inspector, and reading what it shows.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import axe from 'axe-core';
import { createAgent, memoryStore } from 'planchart';
import { exportRun } from 'planchart/inspector';
import { sqliteStore } from 'planchart/sqlite';
import { expect, onTestFinished, test } from 'vitest';
import { agentWith, failWith, from, gate, httpError, plan, spy, step } from '../agent/kit.js';
import { desktop, inspectorOpener, isInView, laptop, phone, risky } from '../inspector/page.js';
import { play } from '../inspector/scenes.js';
import { tempFolder } from '../temp-folder.js';

const open = await inspectorOpener();

const eventOf = (page) => page.getByRole('slider').inputValue();

test('the event, step and tab are in the address, for Back and a reload', async () => {
  const { store } = await play('nested');
  const { page, tab, shows } = await open({ store, runId: 'nested' });
  await page.getByRole('slider').press('ArrowLeft');
  const event = await eventOf(page);
  await page.locator('.step').click();
  await tab('Timeline');
  await page.getByLabel('with bookkeeping').check();
  async function expectPlace() {
    await shows('Details', 'Open the inner run');
    const chosen = await page.getByRole('tab', { selected: true }).innerText();
    const isAll = await page.getByLabel('with bookkeeping').isChecked();
    expect([await eventOf(page), chosen, isAll]).toEqual([event, 'Timeline', true]);
  }
  await page.reload();
  await expectPlace();
  await page.getByText('Open the inner run').click();
  await page.getByText('Outer run').waitFor();
  await page.goBack();
  await expectPlace();
  await page.goBack();
  await page.goBack();
  await page.getByRole('tab', { name: 'Plan', selected: true }).waitFor();
});

test.each(['memory', 'sqlite'])('the list finds words in any order, and keeps its place: %s', async (kind) => {
  const store = kind === 'memory' ? memoryStore() : sqliteStore(join(tempFolder(), 'runs.db'));
  onTestFinished(() => store.close?.());
  const agent = createAgent({ tools: {}, planner: () => plan(), store });
  await agent.run('A flight to Lisbon', { id: 'flight' });
  for (let i = 0; i < 52; i++) await agent.run(`Book a hotel in Lisbon, number ${i}`, { id: `r${i}` });
  const { page, press } = await open({ store });
  await page.getByRole('searchbox').pressSequentially('lisbon hotel');
  await press('done');
  await press('Older');
  async function expectPlace() {
    await expect.poll(() => page.locator('.run-row code').allTextContents(), { timeout: 20_000 }).toEqual(['r1', 'r0']);
    expect(await page.getByRole('searchbox').inputValue()).toBe('lisbon hotel');
    expect(await page.getByRole('button', { pressed: true }).textContent()).toBe('done');
  }
  await expectPlace();
  await page.getByRole('link').first().click();
  await page.getByRole('slider').waitFor();
  await page.goBack();
  await expectPlace();
  await page.reload();
  await expectPlace();
});

test('a replan that reuses ids shows what really changed, however far into an argument', async () => {
  const text = (word) => `${'Dear reader. '.repeat(60)}${word}`;
  const puts = Array.from({ length: 81 }, (_, i) => step(`p${i}`, 'put', { i, list: from('list') }));
  const stepsWith = (...mails) => [step('list', 'list'), ...mails, ...puts];
  const mail = (id, to, word) => step(id, 'mail', { to, text: text(word) });
  const tools = { list: spy('read'), put: spy('write'), mail: spy('write', failWith(400)) };
  const first = plan(...stepsWith(mail('m1', 'Ana', 'Hello'), mail('m2', 'Bo', 'Monday')));
  const agent = agentWith(tools, [first, plan(...stepsWith(mail('m1', 'Bo', 'Tuesday'))), { question: 'And now?' }]);
  await agent.run('Mail', { id: 'r' });
  const { page, tab, shows } = await open({ agent, runId: 'r' });
  await tab('Replans');
  await page.getByRole('button', { name: /^1\. / }).click();
  await shows('Views', '82 unchanged steps');
  expect(await page.locator('button.change').allTextContents()).toEqual([
    expect.stringMatching(/^removedmail m1.*Ana/),
    expect.stringMatching(/^changedmail m1\.2.*Bo.*Monday.*Bo.*Tuesday/),
  ]);
  expect(await page.locator('mark').allTextContents()).toEqual(['Monday', 'Tuesday']);
});

test('a replan shows every failure that led to it, and the tabs count up to the scrubber', async () => {
  const all = gate();
  const look = spy('read', async ({ n }) => {
    if (look.calls.length === 3) all.open();
    await all.opened;
    throw httpError(400, { message: `No page ${n}` });
  });
  const agent = agentWith({ look }, [plan(...[1, 2, 3].map((n) => step(`s${n}`, 'look', { n }))), plan()]);
  await agent.run('Look', { id: 'r' });
  const { page, tab, shows } = await open({ agent, runId: 'r' });
  await tab('Replans');
  for (const n of [1, 2, 3]) await shows('Views', `No page ${n}`);
  const counts = () => page.getByRole('tab').locator('small').allTextContents();
  expect(await counts()).toEqual(['1', '2']);
  await page.getByRole('slider').fill('4');
  expect(await counts()).toEqual(['1']);
});

test('a step that fails after attempts in doubt is red on the timeline, which zooms', async () => {
  const pay = spy('write', failWith(504), { reconcile: () => ({ happened: false }), settleMs: 0 });
  const agent = agentWith({ pay }, [plan(step('s1', 'pay')), plan()]);
  await agent.run('Pay', { id: 'r' });
  const { page, press } = await open({ agent, runId: 'r' }, desktop);
  const failure = page.locator('.lane [data-ending=bad]');
  await failure.click();
  const distance = async () =>
    (await failure.boundingBox()).x - (await page.locator('.lane [data-kind=attempt]').last().boundingBox()).x;
  const before = await distance();
  await press('Zoom in');
  expect((await distance()) / before).toBeCloseTo(2, 1);
});

test('long errors, questions, goals and tool names can be read', async () => {
  const lines = Array.from({ length: 300 }, (_, i) => `\u001b[31mFAIL\u001b[0m case ${i}`);
  const names = ['review', 'comment'].map((name) => `github__create_pull_request_${name}`);
  const tools = Object.fromEntries(
    names.map((name) => [name, spy('write', () => Promise.reject(httpError(400, { message: lines.join('\n') })))]),
  );
  const agent = agentWith(tools, [
    plan(...names.map((name, i) => step(`s${i}`, name))),
    { question: 'Which?\n1. This\n2. That' },
  ]);
  const goal = `${'Do a long job. '.repeat(40)}\nThe end.`;
  await agent.run(goal, { id: 'r' });
  const { page, pane } = await open({ agent, runId: 'r' }, desktop);
  expect(await page.getByRole('article').locator('.prose').innerText()).toBe('Which?\n1. This\n2. That');
  await page.locator('.step').first().waitFor();
  expect(await page.locator('.step b').allInnerTexts()).toEqual(['…request_review', '…request_comment']);
  await page.locator('.step').first().click();
  const error = pane('Details').locator('.notice .prose');
  expect(await error.innerText()).toMatch(/^FAIL case 0\nFAIL case 1\n.*Show all/s);
  expect(await pane('Events').innerText()).not.toContain('[31m');
  await error.getByRole('button').click();
  expect((await error.innerText()).split('\n').length).toBeGreaterThan(50);

  const scrolled = () => page.locator('.details').evaluate(({ scrollTop }) => scrollTop);
  await page.locator('.details').evaluate((box) => box.scrollTo(0, 40));
  expect(await scrolled()).toBe(40);
  await page.locator('.step').last().click();
  expect(await scrolled()).toBe(0);

  await page.getByTitle('Show the whole goal').click();
  expect(await page.locator('.goal').innerText()).toBe(goal);
});

test('the keyboard alone reads and answers a run', async () => {
  const pay = risky();
  const looks = Array.from({ length: 5 }, (_, i) => step(`s${i}`, 'look', { i }));
  const agent = agentWith({ pay, look: spy('read') }, [{ steps: looks }, plan(step('p', 'pay', { euros: 12 }))]);
  await agent.run('Pay', { id: 'r' });
  const { page, button, inState } = await open({ agent, runId: 'r' }, desktop);
  const focused = () => page.evaluate(() => document.activeElement.ariaLabel ?? document.activeElement.textContent);
  async function tabTo(name) {
    for (let stops = 0; stops < 80 && (await focused()) !== name; stops++) await page.keyboard.press('Tab');
    expect(await focused()).toBe(name);
  }
  await button('Edit').click({ trial: true });
  const last = await eventOf(page);
  await tabTo('Events');
  await page.keyboard.press('ArrowUp');
  expect(Number(await eventOf(page))).toBeLessThan(Number(last));
  await page.keyboard.press('Tab');
  expect(await focused()).toBe('First event (Home)');
  await page.keyboard.press('End');
  await tabTo('Edit');
  await page.keyboard.press('Home');
  expect(await eventOf(page)).toBe(last);
  await page.keyboard.press('Enter');
  expect(await focused()).toBe('The plan');
  await button('Approve the edited plan').click({ trial: true });
  await tabTo('Approve the edited plan');
  await page.keyboard.press('Enter');
  await inState('done');
  expect(pay.calls).toEqual([{ euros: 12 }]);
});

test.each([
  ['laptop', 'light', laptop],
  ['desktop', 'dark', desktop],
  ['phone', 'light', phone],
])('on a %s, in %s, every view fits and has no serious fault of accessibility', async (_, colorScheme, device) => {
  const { store } = await play('replanned');
  await play('scripted', { store });
  const agent = agentWith({ pay: risky() }, [plan(step('s1', 'pay', { euros: 12 }))], { store });
  await agent.run('Pay', { id: 'asking' });
  const turns = [{ script: "await book({})\nfinish('Booked')" }, { script: "await undo('s1')\nfinish('Cancelled')" }];
  const chat = agentWith({ book: spy('write', undefined, { undo() {} }) }, turns, { store: agent.store });
  for (const goal of ['A room, please', 'Never mind']) await chat.run(goal, { thread: 't' });
  const { page } = await open({ agent }, { ...device, colorScheme });
  async function check() {
    await page.evaluate(axe.source);
    const { violations } = await page.evaluate(() => window.axe.run());
    const serious = violations.filter(({ impact }) => impact === 'serious' || impact === 'critical');
    expect(serious.flatMap(({ id, nodes }) => nodes.map(({ html }) => `${id}: ${html}`))).toEqual([]);
    expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(device.viewport.width);
  }
  await page.getByText('Book a hotel').waitFor();
  await check();
  await page.getByText('asking').click();
  await page.getByRole('table').waitFor();
  await check();
  await page.goBack();
  await page.getByText('think again').click();
  await page.locator('.site').first().click();
  await check();
  await page.getByRole('tab', { name: 'Replans' }).click();
  await check();
  await page.getByRole('link', { name: 'Runs' }).click();
  await page.getByText('Book a hotel').click();
  await page.locator('.step').first().click();
  expect(await isInView(page.locator('.subject'))).toBe(true);
  await page.getByRole('slider').fill('30');
  for (const tab of await page.getByRole('tab').all()) {
    await tab.click();
    await check();
  }
  await page.getByRole('link', { name: 'Runs' }).click();
  await page.getByText('Never mind').click();
  await page.getByText('1 inherited step').click();
  await check();
  await page.getByRole('tab', { name: 'Thread' }).click();
  await check();
});

test('at 1024 px, nothing in the head of the chart overlaps the chart or its buttons', async () => {
  const { store } = await play('scripted');
  const { page, button } = await open({ store, runId: 'scripted' }, { viewport: { width: 1024, height: 650 } });
  const route = await page.locator('.route').boundingBox();
  const [choice, chart] = [await button("A step's chart").boundingBox(), await page.locator('.chart').boundingBox()];
  expect(route.x).toBeGreaterThanOrEqual(choice.x + choice.width);
  expect(route.y + route.height).toBeLessThanOrEqual(chart.y);
  expect(await isInView(page.locator('.route > :last-child'))).toBe(true);
});

test('an export of an inner run has no link to the outer one, which it lacks', async () => {
  const { store } = await play('nested');
  const file = join(tempFolder(), 'run.html');
  writeFileSync(file, await exportRun(store, 'nested/s1'));
  const { page, shows } = await open(pathToFileURL(file).href);
  await shows('Details', 'Sunny');
  expect(await page.getByText('Outer run').count()).toBe(0);
});
