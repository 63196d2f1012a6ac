import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { root } from '../cli/kit.js';
import { launchChromium, watchedPage } from '../inspector/chromium.js';
import { tempFolder } from '../temp-folder.js';

const patiently = { timeout: 30_000 };
let browser: Awaited<ReturnType<typeof launchChromium>>;
beforeAll(async () => {
  browser = await launchChromium();
});
afterAll(() => browser?.close());

async function start(...args) {
  const child = spawn(process.execPath, ['--import', 'tsx', ...args], {
    cwd: root,
    stdio: ['ignore', 'pipe', 'inherit'],
  });
  const exited = once(child, 'exit');
  const kill = () => child.kill('SIGKILL') && exited;
  onTestFinished(kill);
  const [said] = await Promise.race([once(child.stdout, 'data'), exited]);
  return { url: String(said).match(/http:\/\/[\d.]+:\d+/)[0], kill };
}

async function chatApp() {
  const folder = tempFolder();
  let server = await start('test/real/chat-server.ts', folder, '0');
  const { url } = server;
  return {
    url,
    hold: () => writeFileSync(join(folder, 'hold'), ''),
    release: () => rmSync(join(folder, 'hold')),
    async killAndRestart() {
      await server.kill();
      server = await start('test/real/chat-server.ts', folder, new URL(url).port);
    },
    cancelled: () =>
      Object.values(JSON.parse(readFileSync(join(folder, 'orders.json'), 'utf8')))
        .flat()
        .flatMap(({ id, status }) => (status === 'cancelled' ? id : [])),
    call: (user, path, body?) =>
      fetch(`${url}/api/${path}`, {
        headers: { 'x-user': user },
        ...(body && { method: 'POST', body: JSON.stringify(body) }),
      }),
  };
}

async function visit({ url }, user) {
  const { page, faults } = await watchedPage(browser);
  onTestFinished(() => page.context().close());
  await page.goto(`${url}/?user=${user}`);
  const texts = () => page.locator('.text').allTextContents();
  const click = (name) => page.getByRole('button', { name }).click();
  return {
    page,
    faults,
    texts,
    click,
    async say(text) {
      await page.getByLabel('Message').fill(text);
      await click('Send');
    },
    endsWith: (text) => expect.poll(async () => (await texts()).at(-1), patiently).toBe(text),
    rests: () => page.locator('[role=log][aria-busy=false]').waitFor(),
  };
}

const question = 'What have I ordered?';
const orders = {
  ana: 'You have ordered the desk lamp (A-1, €40, open) and the wool blanket (A-2, €65, open).',
  ben: 'You have ordered the bicycle pump (B-1, €25, open) and the rain jacket (B-2, €120, open).',
};
const cancelled = (item, eur) => `I have cancelled the ${item}. You will get €${eur} back within three days.`;

test('two conversations outlive a reload in the middle of an answer, and a server that is killed', async () => {
  const app = await chatApp();
  const [ana, ben] = [await visit(app, 'ana'), await visit(app, 'ben')];
  app.hold();
  for (const user of [ana, ben]) await user.say(question);
  for (const user of [ana, ben]) await user.endsWith('You have ordered');
  await ana.page.reload();
  await ana.endsWith('You have ordered');
  app.release();
  await ana.endsWith(orders.ana);
  await ben.endsWith(orders.ben);
  for (const user of [ana, ben]) await user.rests();

  await app.killAndRestart();
  await ana.say('Cancel the second one');
  await ben.say('Cancel the first one');
  await ana.page.getByText('Cancel order A-2?').waitFor();
  await ben.page.getByText('Cancel order B-1?').waitFor();
  for (const user of [ana, ben]) await user.rests();

  await app.killAndRestart();
  await ben.page.reload();
  await ana.click('Approve');
  await ana.endsWith(cancelled('wool blanket', 65));
  expect(app.cancelled()).toEqual(['A-2']);
  await ben.click('Approve');
  await ben.endsWith(cancelled('bicycle pump', 25));
  expect(app.cancelled()).toEqual(['A-2', 'B-1']);

  expect(await ana.texts()).toEqual([question, orders.ana, 'Cancel the second one', cancelled('wool blanket', 65)]);
  expect(await ben.texts()).toEqual([question, orders.ben, 'Cancel the first one', cancelled('bicycle pump', 25)]);
  await ana.rests();
  const shown = () => ana.page.getByRole('log').innerText();
  const live = await shown();
  await ana.page.reload();
  expect(await shown()).toBe(live);
  expect([...ana.faults, ...ben.faults]).toEqual([]);
});

test('a turn whose server is killed in the middle of its answer is finished after a reload', async () => {
  const app = await chatApp();
  const ana = await visit(app, 'ana');
  app.hold();
  await ana.say('Cancel A-1');
  await ana.click('Approve');
  await ana.endsWith('I have cancelled');
  await app.killAndRestart();
  await ana.page.getByRole('alert').waitFor();
  app.release();
  await ana.page.reload();
  await ana.endsWith(cancelled('desk lamp', 40));
  expect(await ana.page.locator('.note').allTextContents()).toEqual(['Approved', 'cancelOrder: succeeded']);
});

test("neither user reads, answers or acts on anything of the other's", async () => {
  const app = await chatApp();
  const [ana, ben] = [await visit(app, 'ana'), await visit(app, 'ben')];
  await ana.say(question);
  await ana.endsWith(orders.ana);
  await ana.say('Cancel the first one');
  await ana.page.getByText('Cancel order A-1?').waitFor();
  await ana.rests();

  const conversation = await (await app.call('ana', 'chat')).json();
  expect(JSON.stringify(conversation)).not.toMatch(/You help|I can answer|outputOf|"meta"/);
  const { id, parts } = conversation.messages.at(-1);
  const verdict = { requestId: parts.find(({ type }) => type === 'data-request').id, approved: true };
  expect((await app.call('ben', `runs/${id}`)).status).toBe(404);
  expect((await app.call('ben', `runs/${id}`, verdict)).status).toBe(404);
  expect((await app.call('eve', `runs/${id}`, verdict)).status).toBe(401);

  await ben.say('Cancel the first one');
  await ben.endsWith('I do not know which order you mean. Ask me for your orders first.');
  await ben.say('Cancel A-2');
  await ben.click('Approve');
  await ben.page.getByText('cancelOrder: You have no order A-2.').waitFor();
  expect(await (await app.call('ben', 'chat')).text()).not.toMatch(/lamp|blanket|A-1/);

  await ana.click('Approve');
  await ana.endsWith(cancelled('desk lamp', 40));
  expect(await (await app.call('ana', `runs/${id}`, verdict)).text()).toContain('it may have been answered');
  expect(app.cancelled()).toEqual(['A-1']);
});

test('the documented command serves the story, where a rejection changes nothing', async () => {
  const [, entry] = JSON.parse(readFileSync(join(root, 'package.json'), 'utf8')).scripts.chat.split(' ');
  const ana = await visit(await start(entry, '--port', '0', '--folder', tempFolder()), 'ana');
  await ana.say('Cancel A-1');
  await ana.click('Reject');
  await ana.page.getByText('Not approved').waitFor();
  await ana.say(question);
  await ana.endsWith(orders.ana);
});
