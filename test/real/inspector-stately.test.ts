// Stately's own receiver stands in for its hosted page, on loopback.
import { once } from 'node:events';
import { createServer } from 'node:http';
import { resolve } from 'node:path';
import { statelyInspector } from 'planchart/inspector';
import { agentMachine, stateOf } from 'planchart/machines';
import { build } from 'vite';
import { afterAll, expect, onTestFinished, test } from 'vitest';
import { launchChromium, watchedPage } from '../inspector/chromium.js';
import { play } from '../inspector/scenes.js';

async function bundle(name) {
  const entry = resolve(import.meta.dirname, `../inspector/pages/${name}.js`);
  const [{ output }] = await build({
    configFile: false,
    logLevel: 'error',
    define: { 'process.env.NODE_ENV': '"production"' },
    build: { write: false, lib: { entry, formats: ['iife'], name } },
  });
  // The script is a file of its own, as the bundle holds `<!--` and `<script`, which would break an inline one.
  const html = `<!doctype html><meta charset="utf-8"><link rel="icon" href="data:,"><body><script src="/${name}.js"></script>`;
  return { [`/${name}`]: html, [`/${name}.js`]: output[0].code };
}

const files = { ...(await bundle('receiver')), ...(await bundle('app')) };
const server = createServer(({ url }, response) =>
  response.setHeader('content-type', url.endsWith('.js') ? 'text/javascript' : 'text/html').end(files[url]),
);
await once(server.listen(0, '127.0.0.1'), 'listening');
const origin = `http://127.0.0.1:${server.address().port}`;
const browser = await launchChromium();
afterAll(async () => {
  await browser.close();
  server.close();
});

async function receivedBy(page) {
  const frame = await (await page.locator('iframe').elementHandle()).contentFrame();
  // The event that announces an actor is made late, and may already say `done`.
  await frame.waitForFunction(() =>
    globalThis.received?.some(({ type, snapshot }) => type === '@xstate.snapshot' && snapshot.value === 'done'),
  );
  const received = await frame.evaluate(() => globalThis.received);
  const chart = received.find(({ name }) => name === 'planchart');
  expect(Object.keys(JSON.parse(chart.definition).states).sort()).toEqual(Object.keys(agentMachine.states).sort());
  const decisionsOf = ({ states }) => states.observing.states.deciding.always;
  expect(decisionsOf(JSON.parse(chart.definition))).toEqual(decisionsOf(agentMachine.config));
  return { chart, received, states: received.map(({ snapshot }) => stateOf(snapshot?.value ?? '')) };
}

test("a run in Node reaches Stately's receiver through the bridge, chart first", async () => {
  const { inspect, url, close } = await statelyInspector({ url: `${origin}/receiver` });
  onTestFinished(close);
  const { page, faults } = await watchedPage(browser);
  await page.goto(url);
  await page.getByText('hosted by a third party').waitFor();
  await play('replanned', { inspect });
  const { chart, received, states } = await receivedBy(page);
  expect(received[0]).toBe(chart);
  expect(states).toEqual(expect.arrayContaining(['planning', 'observing', 'retrying', 'replanning', 'undoing']));
  expect(faults).toEqual([]);
});

test('the built package runs an agent in a browser, with createBrowserInspector unchanged', async () => {
  const { page, faults } = await watchedPage(browser);
  await page.goto(`${origin}/app`);
  await page.getByRole('button').click();
  expect(JSON.parse(await page.locator('pre').textContent())).toMatchObject({
    status: 'done',
    answer: 42,
    steps: [{ attempts: 2 }],
  });
  expect((await receivedBy(page)).states).toEqual(expect.arrayContaining(['planning', 'executing', 'retrying']));
  expect(faults).toEqual([]);
});
