import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { chromium } from 'playwright-core';
import { build } from 'vite';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { inlineEngine } from '../../src/scripts/build/plugin.js';
import { agentWith, gate, plan, spy, step } from '../agent/kit.js';
import { exampleFile, serveRoute } from '../cli/apps-page.js';
import { root } from '../cli/kit.js';

const patiently = { timeout: 30_000 };
const quiet = ['background-networking', 'component-update', 'sync', 'quic'].map((name) => `--disable-${name}`);

/** A script that puts these exports on `window.app`. In development mode, without which StrictMode does nothing. */
async function bundle(source) {
  const entry = join(root, 'page-under-test.js');
  const [{ output }] = await build({
    configFile: false,
    logLevel: 'error',
    plugins: [
      inlineEngine(),
      { name: 'entry', resolveId: (id) => (id === entry ? id : null), load: (id) => (id === entry ? source : null) },
    ],
    resolve: {
      alias: { 'planchart/machines': join(root, 'machines/index.ts'), planchart: join(root, 'src/index.ts') },
    },
    define: { 'process.env.NODE_ENV': '"development"' },
    build: { write: false, minify: false, lib: { entry, formats: ['iife'], name: 'app' } },
  });
  return output[0].code;
}

const react = `export { createElement, StrictMode } from 'react'; export { createRoot } from 'react-dom/client';`;
let browser: Awaited<ReturnType<typeof chromium.launch>>;
let story: string;

beforeAll(async () => {
  const executablePath = execFileSync('which', ['chromium'], { encoding: 'utf8' }).trim();
  browser = await chromium.launch({ executablePath, args: [...quiet, '--no-first-run'] });
  story = await bundle(`${react} export * from './stories/react/trip.tsx';`);
});
afterAll(() => browser?.close());

async function open(script, agent?) {
  const route = await serveRoute(agent);
  const page = await browser.newPage();
  const faults = [];
  page.on('pageerror', (error) => faults.push(error.message));
  page.on('console', (message) => !agent && /error|warning/.test(message.type()) && faults.push(message.text()));
  page.on('request', (request) => request.url().startsWith(route.url) || faults.push(request.url()));
  onTestFinished(async () => {
    await page.close();
    expect(faults).toEqual([]);
  });
  await page.goto(route.url);
  await page.addScriptTag({ content: script });
  return { page, ...route };
}

/** Mounts the story. The first request that starts with `hold` hangs until its signal is aborted. */
async function mountTrip(hold = 'none') {
  const { page } = await open(story);
  await page.evaluate((hold) => {
    window.requests = [];
    window.agent = app.tripAgent(async (to, method, _path, { body, signal }) => {
      const request = [method, to, body?.offerId].join(' ').trim();
      requests.push(request);
      if (!request.startsWith(hold) || window.held) return;
      window.held = signal;
      await new Promise((_, reject) => signal.addEventListener('abort', () => reject(signal.reason)));
    });
    window.view = app.createRoot(document.getElementById('root'));
    view.render(app.createElement(app.StrictMode, null, app.createElement(app.Trip, { agent })));
  }, hold);
  return {
    page,
    click: (name) => page.getByRole('button', { name }).click(),
    reaches: (state) => expect.poll(() => page.getByRole('status').textContent(), patiently).toBe(state),
    runsAre: (...statuses) =>
      expect
        .poll(() => page.evaluate(async () => (await agent.list()).map(({ status }) => status)), patiently)
        .toEqual(statuses),
    requests: (method) => page.evaluate((method) => requests.filter((line) => line.startsWith(method)), method),
  };
}

const orders = ['POST airline tp1351', ...Array(3).fill('POST hotels alfama'), 'POST hotels baixa', 'POST payments'];

test('under StrictMode one run is made, shows its progress and is approved, and each call is made once', async () => {
  const { page, reaches, runsAre, requests } = await mountTrip();
  await reaches('waiting');
  expect(await page.getByRole('list', { name: 'Steps' }).textContent()).toMatch(
    /succeeded.*failed, attempt 3.*HTTP 500/,
  );
  expect(await page.getByRole('group').textContent()).toContain('pay {"amountEur":570}');
  expect(await requests('POST payments')).toEqual([]);
  // The second click of a double click must find nothing to approve.
  await page.getByRole('button', { name: 'Approve' }).evaluate((button) => [button.click(), button.click()]);
  await reaches('done');
  expect(await page.getByRole('region').textContent()).toContain('paid €570');
  await runsAre('done');
  expect(await requests('POST')).toEqual(orders);
  expect(await requests('GET airline')).toHaveLength(1);
});

test('feedback leads to another hotel, and a double click does not answer the request that follows', async () => {
  const { page, click, reaches, requests } = await mountTrip();
  await page.getByLabel('Feedback').fill('Not that hotel');
  await click('Reject');
  await page.getByText('pay {"amountEur":720}').waitFor();
  await page.getByRole('button', { name: 'Reject' }).dispatchEvent('click', { detail: 2 });
  await click('Approve');
  await reaches('done');
  expect((await requests('POST')).slice(-2)).toEqual(['POST hotels chiado', 'POST payments']);
});

test.each([
  ['Abort and keep', []],
  ['Abort and undo', ['DELETE airline']],
])('with no hotel left the run halts, and "%s" ends it', async (button, deletions) => {
  const { page, click, reaches, requests } = await mountTrip();
  for (const amount of [570, 720]) {
    await page.getByText(`pay {"amountEur":${amount}}`).waitFor();
    await page.getByLabel('Feedback').fill('Not that hotel');
    await click('Reject');
  }
  await page.getByRole('group').getByText('bookFlight').waitFor();
  await click(button);
  await reaches('aborted');
  expect(await requests('DELETE')).toEqual(deletions);
});

test.each(['Reject', 'Cancel'])('%s aborts the run, and the flight is given back', async (button) => {
  const { click, reaches, requests } = await mountTrip();
  await reaches('waiting');
  await click(button);
  await reaches('aborted');
  expect(await requests('DELETE')).toEqual(['DELETE airline']);
  expect(await requests('POST payments')).toEqual([]);
});

test('unmounting signals the call in flight and pauses the run, which can be resumed', async () => {
  const { page, runsAre, requests } = await mountTrip('GET airline');
  await page.waitForFunction(() => window.held);
  await page.evaluate(() => view.unmount());
  await runsAre('paused');
  expect(await page.evaluate(() => held.aborted)).toBe(true);
  expect(await requests('POST')).toEqual([]);
  expect(await page.evaluate(async () => (await agent.resume((await agent.list())[0].id)).status)).toBe('waiting');
});

test('hiding with Activity pauses the run mid-call, and showing carries the same run on', async () => {
  const { page, click, reaches, runsAre, requests } = await mountTrip('GET hotels');
  const shown = page.getByRole('checkbox');
  await page.waitForFunction(() => window.held);
  await shown.uncheck();
  await runsAre('paused');
  await shown.check();
  await reaches('waiting');
  await shown.uncheck();
  await runsAre('waiting');
  await shown.check();
  await click('Approve');
  await reaches('done');
  await shown.uncheck();
  await shown.check();
  await reaches('done');
  await runsAre('done');
  expect(await requests('POST')).toEqual(orders);
});

test('the documented component runs and approves', async () => {
  const source = `${react} export * from './stories/react/trip.tsx'; export * from ${JSON.stringify(exampleFile('Run'))};`;
  const { page } = await open(await bundle(source));
  await page.evaluate(() => {
    const run = app.createElement(app.Run, { agent: app.tripAgent(async () => {}), goal: 'Lisbon' });
    app.createRoot(document.getElementById('root')).render(app.createElement(app.StrictMode, null, run));
  });
  await page.getByRole('button', { name: 'Approve a plan' }).click();
  await expect.poll(() => page.locator('#root').textContent(), patiently).toMatch(/^done.*pay: succeeded$/);
});

test('the documented page follows a run over a lost connection', async () => {
  const slow = gate();
  const agent = agentWith({ slow: spy('read', () => slow.opened) }, [plan(step('s1', 'slow'))]);
  const script = await bundle(`export * from ${JSON.stringify(exampleFile('watchRun'))};`);
  const { page, streams } = await open(script, agent);
  const running = agent.run('Go', { id: 'r' });
  await page.evaluate(() => app.watchRun('/runs/r', (parts) => Object.assign(window, { parts })));
  await page.waitForFunction(() => window.parts?.at(-1).type === 'step');
  streams[0].response.destroy();
  slow.open();
  await running;
  await page.waitForFunction(() => parts.at(-1).type === 'result');
  expect(await page.evaluate(() => parts.map(({ type }) => type))).toEqual(['start', 'step', 'text', 'result']);
  expect(streams).toHaveLength(2);
});
