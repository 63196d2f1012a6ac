import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { createAgent, memoryStore } from 'planchart';
import { sqliteStore } from 'planchart/sqlite';
import { afterAll, expect, onTestFinished, test } from 'vitest';
import { agentWith, failWith, gate, plan, spy, step, storeWith, untilAborted } from '../agent/kit.js';
import { inspectorOpener, risky } from '../inspector/page.js';
import { play, scenes, weatherModel } from '../inspector/scenes.js';
import { tempFolder } from '../temp-folder.js';

const open = await inspectorOpener();
const folder = tempFolder(afterAll);

test('the page follows a live run, approves it, scrubs it, and exports a file that opens from disk', async () => {
  const [planned, paid] = [gate(), gate()];
  const pay = risky(() => paid.opened);
  const store = sqliteStore(join(folder, 'runs.db'));
  onTestFinished(() => store.close());
  const agent = agentWith({ pay }, [() => planned.opened], { store });
  const { page, press, inState, shows } = await open({ agent, runId: 'live' });
  await page.getByText('There is no run').waitFor();

  const running = agent.run('Pay the bill', { id: 'live' });
  await inState('planning');
  planned.open(plan(step('s1', 'pay', { euros: 12 })));
  await running;
  await inState('waiting');
  await shows('Details', 'euros 12');
  expect(pay.calls).toEqual([]);
  await press('Approve');
  await shows('Views', 'running');
  paid.open('receipt-7');
  await inState('done');
  expect(pay.calls).toEqual([{ euros: 12 }]);

  await page.getByRole('slider').press('Home');
  await shows('Views', 'No steps yet');
  await page.keyboard.press('ArrowRight');
  await inState('planning');
  await page.keyboard.press('Shift+ArrowRight');
  await inState('waiting');
  await page.keyboard.press('ArrowUp');
  await shows('Details', 'planNeedsApproval');
  expect(await page.getByRole('definition').allTextContents()).toContain('high');
  await page.keyboard.press('End');
  await inState('done');

  const [download] = await Promise.all([page.waitForEvent('download'), page.getByText('Export').click()]);
  await download.saveAs(join(folder, 'run.html'));
  await page.goto(pathToFileURL(join(folder, 'run.html')).href);
  await inState('done');
  await page.locator('.step').click();
  await shows('Details', 'receipt-7');
});

test('a plan can be rejected with feedback, and the next one edited; each shows as a diff', async () => {
  const pay = risky();
  const agent = agentWith({ pay }, [plan(step('s1', 'pay', { euros: 90 })), plan(step('s1', 'pay', { euros: 50 }))]);
  await agent.run('Pay', { id: 'r' });
  const { page, press, inState, shows } = await open({ agent, runId: 'r' });
  await page.getByRole('textbox').fill('Too much');
  await press('Reject and replan');
  await shows('Details', 'euros 50');
  await page.getByRole('tab', { name: 'Replans' }).click();
  await shows('Views', 'Too much');
  expect(await page.locator('del, ins').allTextContents()).toEqual(['{"euros":90}', '{"euros":50}']);

  await press('Edit');
  const editor = page.getByLabel('The plan', { exact: true });
  const text = await editor.inputValue();
  await editor.fill('{');
  await press('Approve the edited plan');
  await shows('Details', 'That is not JSON');
  await editor.fill(text.replace('50', '20'));
  await press('Approve the edited plan');
  await inState('done');
  expect(await page.locator('del, ins').allTextContents()).toEqual(['{"euros":50}', '{"euros":20}']);
  expect(pay.calls).toEqual([{ euros: 20 }]);
});

test('a question can be answered, a block resumed and a doubt settled', async () => {
  const broken = () => Promise.reject(new Error('No key'));
  const agent = agentWith({ send: spy('write', failWith(504)) }, [
    { question: 'To whom?' },
    broken,
    plan(step('s1', 'send')),
  ]);
  await agent.run('Send', { id: 'r' });
  const { page, press, inState } = await open({ agent, runId: 'r' });
  await page.getByLabel('Your answer').fill('Ana');
  await press('Answer');
  await press('Resume');
  await page.getByLabel('If it happened').fill('{ "id": 7 }');
  await press('It happened');
  await inState('done');
  expect(agent.asked[1].answers).toEqual([{ question: 'To whom?', text: 'Ana' }]);
  expect((await agent.get('r')).steps[0].output).toEqual({ id: 7 });
});

test('a run that another caller runs can be cancelled, and its undo is marked', async () => {
  const tools = { hold: spy('write', undefined, { undo() {} }), look: spy('read', untilAborted) };
  const agent = agentWith(tools, [plan(step('s1', 'hold'), step('s2', 'look'))]);
  const running = agent.run('Hold', { id: 'r' });
  const { page, press, inState } = await open({ agent, runId: 'r' });
  await press('Cancel run');
  await press('Yes, cancel it');
  await inState('aborted');
  await page.getByTitle(/^undo at event/).click();
  await inState('undoing');
  expect((await running).reason.code).toBe('cancelled');
});

test('a crashed run says so, and can be resumed', async () => {
  const { events } = await play('approved');
  const store = await storeWith(events.slice(0, -2));
  const { page, press, inState } = await open({
    agent: agentWith({ send: risky() }, [], { store }),
    runId: 'approved',
  });
  await page.getByText('no process is running it').waitFor();
  await press('Resume');
  await inState('done');
  await page.getByTitle(/^crash at event/).waitFor();
});

test('without an agent the page only reads, and says when its server has gone', async () => {
  const { store } = await play('doubted');
  const { page, shows, close, faults } = await open({ store, runId: 'doubted' });
  await shows('Details', 'This page only reads');
  expect(await page.getByRole('button', { name: /It happened$|Cancel run/ }).count()).toBe(0);
  await close();
  await page.getByText('The inspector does not answer').waitFor();
  await page.close();
  expect(faults.splice(0).filter((fault) => !fault.includes('net::ERR_'))).toEqual([]);
});

test("both charts show where the run stands, and each one's guards", async () => {
  const { store, events } = await play('replanned');
  const { page, press, inState, shows } = await open({ store, runId: 'replanned' });
  const goTo = (test) => page.getByRole('slider').fill(`${events.find(test).seq}`);
  await goTo(({ type }) => type === 'replan.started');
  expect(await page.locator('.state[aria-current=true] text').allTextContents()).toEqual(['replanning', 'asking']);
  await press('replanning');
  await shows('Details', 'From replanning.reviewing');
  await page.keyboard.press('Escape');

  await goTo(({ guard }) => guard === 'canRetry');
  await shows('Details', 'The step: faulted → retrying');
  await shows('Details', 'The run: executing → observing');
  expect(await page.getByRole('definition').allTextContents()).toContain('503');
  await press("A step's chart");
  await inState('retrying');

  await page.getByRole('slider').press('End');
  await page.getByText(/guards were false before it/).click();
  await page.locator('.guards s', { hasText: 'hasNextStep' }).waitFor();
  await page.locator('.step').first().click();
  await inState('succeeded');
  const lit = await page.locator('.state:not([data-level=idle]) text').allTextContents();
  expect(lit.sort()).toEqual(['calling', 'faulted', 'pending', 'ready', 'retrying', 'returned', 'succeeded']);
  await press('ready');
  await shows('Details', 'unless callIsApproved');
  expect(await page.locator('.transitions [data-taken=true]').allTextContents()).toEqual([
    expect.stringMatching(/^stepIsCleared.*2×$/),
  ]);
});

test('a model call shows its whole prompt, its raw reply and its tokens', async () => {
  const model = weatherModel();
  const agent = createAgent({ model, tools: { look: spy('read') } });
  await agent.run('Find the weather', { id: 'r' });
  const { page, pane, shows } = await open({ agent, runId: 'r' });
  await page.getByRole('tab', { name: 'Model calls' }).click();
  await page.getByText('test-model').last().click();
  await shows('Details', '<answer>Sunny</answer>');
  await shows('Details', '1,234');
  await page.getByText('Prompt', { exact: true }).click();
  await page.getByText('Show all').click();
  expect(await pane('Details').locator('pre').first().textContent()).toBe(model.prompts[1]);
});

test('the list is searched, and leads to a run and on to its inner run', async () => {
  const store = memoryStore();
  const { page, shows } = await open({ store });
  await page.getByText('No runs yet').waitFor();
  for (const name of ['nested', 'aborted']) await play(name, { store });
  await page.getByText('Hold and book').waitFor();
  await page.getByRole('searchbox').fill('pack');
  await page.getByText('Hold and book').waitFor({ state: 'detached' });
  await page.getByRole('link', { name: /done Pack .*\$0\.0025/ }).click();
  await page.locator('.step').click();
  await page.getByText('Open the inner run').click();
  await shows('Details', 'Sunny');
});

test.each(Object.keys(scenes))('every event of a run can be shown in every view: %s', async (name) => {
  const { store, events } = await play(name);
  const { page, pane } = await open({ store, runId: name }, { viewport: { width: 1920, height: 1080 } });
  await pane('Timeline').waitFor();
  for (const tab of await page.getByRole('tab').all()) {
    await tab.click();
    await page.keyboard.press('Home');
    for (const { type } of events) {
      await page.locator('.subject', { hasText: type }).waitFor();
      await page.keyboard.press('ArrowRight');
    }
  }
});

test('markup from a goal, a planner or a tool is shown as text', async () => {
  const markup = '</script><img src="x" alt="markup">';
  const tools = {
    look: spy('read', () => markup),
    fail: spy('write', () => Promise.reject(Object.assign(new Error(markup), { status: 400 }))),
  };
  const first = plan(step('s1', 'look', { [markup]: markup }, { description: markup }), step('s2', 'fail'));
  const agent = agentWith(tools, [first, { steps: [], answer: markup, analysis: markup }]);
  await agent.run(markup, { id: markup });
  const { page, shows } = await open({ agent });
  await page.getByRole('link').click();
  await page.locator('.step').first().click();
  await page.getByRole('tab', { name: 'Replans' }).click();
  for (const name of ['Details', 'Views', 'Events']) await shows(name, markup);
  expect([await page.locator('h1').textContent(), await page.locator('img').count()]).toEqual([markup, 0]);
});

test('a long run puts only what is in view on the page', async () => {
  const steps = Array.from({ length: 2000 }, (_, i) => step(`s${i}`, 'put', { i }));
  const agent = agentWith({ put: spy('write') }, [plan(...steps)], { budget: { toolCalls: 2000 } });
  await agent.run('Put', { id: 'r' });
  const { page, shows } = await open({ agent, runId: 'r' }, { viewport: { width: 1920, height: 1080 } });
  await page.getByRole('slider').fill('3005');
  for (const name of ['Events', 'Views', 'Timeline']) await shows(name, 's1000');
  expect(await page.locator('*').count()).toBeLessThan(1500);
});
