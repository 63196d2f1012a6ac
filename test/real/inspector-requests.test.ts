// What a person answers in the inspector is what they saw, and what they meant.
import { defineTool } from 'planchart';
import { expect, test } from 'vitest';
import * as z from 'zod';
import { agentWith, failWith, from, httpError, plan, spy, step } from '../agent/kit.js';
import { eventually, workspace } from '../cli/kit.js';
import { inspectorOpener, isInView, laptop, phone, risky } from '../inspector/page.js';

const open = await inspectorOpener();

const answersOf = async (agent) =>
  (await agent.store.read('r')).flatMap((event) => (event.type === 'request.answered' ? event.response.type : []));

/**
 * Clicks a button, and `gapMs` after another has appeared, that one: a double click at its worst, as a touch screen
 * sends it. The gap is timed in the page, so a slow machine cannot stretch it past the page's own timers.
 */
async function clickTwice(button, secondLabel, gapMs) {
  await button.click({ trial: true });
  await button.evaluate(
    (first, [label, ms]) =>
      new Promise((resolve) => {
        const observer = new MutationObserver(() => {
          const second = [...document.querySelectorAll('button')].find((one) => one.textContent === label);
          if (!second || second === first) return;
          observer.disconnect();
          setTimeout(() => resolve(second.click()), ms);
        });
        observer.observe(document.body, { childList: true, subtree: true, characterData: true });
        first.click();
      }),
    [secondLabel, gapMs],
  );
}

async function twoPayments() {
  const pay = risky();
  const first = { steps: [step('s1', 'pay', { to: 'Ana', euros: 12 })] };
  const agent = agentWith({ pay }, [first, plan(step('s2', 'pay', { to: 'Eve', euros: 98_000 }))]);
  await agent.run('Pay', { id: 'r' });
  return { agent, pay };
}

test.each([100, 250, 400])('two clicks on Approve, %i ms apart, approve one request', async (gapMs) => {
  const { agent, pay } = await twoPayments();
  const { button, shows } = await open({ agent, runId: 'r' });
  await clickTwice(button('Approve'), 'Approve', gapMs);
  await shows('Details', '98000');
  await button('Approve').click({ trial: true });
  // A system may allow a double click longer than the page waits.
  await button('Approve').dispatchEvent('click', { detail: 2 });
  await button('Approve').click({ trial: true });
  expect([await answersOf(agent), pay.calls]).toEqual([['approve'], [{ to: 'Ana', euros: 12 }]]);
});

test('Enter, held down on Approve, approves one request', async () => {
  const { agent } = await twoPayments();
  const { page, button, shows } = await open({ agent, runId: 'r' });
  await button('Approve').click({ trial: true });
  await button('Approve').focus();
  await page.keyboard.down('Enter');
  await shows('Details', '98000');
  await button('Approve').click({ trial: true });
  await page.keyboard.down('Enter');
  await button('Approve').click({ trial: true });
  expect(await answersOf(agent)).toEqual(['approve']);
});

test('two clicks on Reject, or on "It did not happen", answer one request', async () => {
  const pay = risky(failWith(504));
  const agent = agentWith({ pay }, [plan(step('s1', 'pay', { euros: 9 })), plan(step('s2', 'pay', { euros: 5 }))]);
  await agent.run('Pay', { id: 'r' });
  const { page, button, press } = await open({ agent, runId: 'r' });
  await page.getByRole('textbox').fill('Less');
  await clickTwice(button('Reject and replan'), 'Reject and abort', 200);
  await press('Approve');
  await clickTwice(button('It did not happen'), 'It did not happen', 200);
  await button('It did not happen').click({ trial: true });
  expect([await answersOf(agent), pay.calls.length]).toEqual([['reject', 'approve', 'not-happened'], 2]);
});

test('requests that are open together are shown one at a time, and two clicks answer one', async () => {
  const send = spy('write', failWith(504), { concurrent: true });
  const agent = agentWith({ send }, [plan(step('s1', 'send', { to: 'Ana' }), step('s2', 'send', { to: 'Bo' }))]);
  await agent.run('Send', { id: 'r' });
  const { button, press, shows } = await open({ agent, runId: 'r' });
  await press('Later ›');
  await shows('Details', 'Request 2 of 2');
  await clickTwice(button('It happened'), 'It happened', 200);
  await button('It happened').click({ trial: true });
  expect((await agent.get('r')).requests.map(({ stepId }) => stepId)).toEqual(['s1']);
});

test('a double click on Edit or on "Discard edits" answers nothing, and aborting asks first', async () => {
  const { agent, pay } = await twoPayments();
  const { page, button, press, inState } = await open({ agent, runId: 'r' });
  await clickTwice(button('Edit'), 'Approve the edited plan', 200);
  expect(await page.locator(':focus').getAttribute('aria-label')).toBe('The plan');
  await page.getByLabel('The plan', { exact: true }).fill('{');
  await press('Approve the edited plan');
  await page.getByText('That is not JSON').waitFor();
  await clickTwice(button('Discard edits'), 'Reject and abort', 200);
  expect(await page.getByRole('alert').count()).toBe(0);
  await clickTwice(button('Reject and abort'), 'Yes, abort it', 200);
  await press('Go back');
  await clickTwice(button('Cancel run'), 'Yes, cancel it', 200);
  await press('Go back');
  expect([await answersOf(agent), (await agent.get('r')).status]).toEqual([[], 'waiting']);
  await press('Reject and abort');
  await press('Yes, abort it');
  await inState('aborted');
  expect(pay.calls).toEqual([]);
});

test.each([
  ['laptop', laptop],
  ['phone', phone],
])('on a %s, a payment at step 33 is in view with Approve, and can be approved', async (_, device) => {
  const pay = risky();
  const notes = Array.from({ length: 32 }, (_, i) => step(`s${i}`, 'note', { i }));
  const payment = step('s33', 'pay', { memo: 'Rent. '.repeat(500), to: 'Eve', euros: 98_000 });
  const agent = agentWith({ pay, note: spy('write') }, [plan(...notes, payment)]);
  await agent.run('Pay the rent. '.repeat(40), { id: 'r' });
  const { page, button, press, inState } = await open({ agent, runId: 'r' }, device);
  const amount = page.getByRole('table').getByText('98000');
  await amount.waitFor();
  expect([await isInView(amount), await isInView(button('Approve'))]).toEqual([true, true]);
  expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(device.viewport.width);
  await press('Approve');
  await inState('done');
  expect(pay.calls).toHaveLength(1);
});

test('2,000 calls can be read, searched and left out, and the totals follow', async () => {
  const refund = risky(undefined, { preview: ({ order }) => `Back to the card of ${order}` });
  const steps = Array.from({ length: 2000 }, (_, i) => step(`s${i}`, 'refund', { order: `o-${i}`, amount: 10 }));
  const agent = agentWith({ refund }, [plan(...steps), plan()], { budget: { toolCalls: 2000 } });
  await agent.run('Refund', { id: 'r' });
  const { page, press, shows, inState } = await open({ agent, runId: 'r' }, laptop);
  const totals = () => page.getByRole('list', { name: 'Totals' }).innerText();
  await shows('Details', 'Back to the card of o-0');
  expect(await totals()).toBe('2,000 × refund, amount 20,000');
  await page.getByRole('article').getByText('Later').click();
  await page.getByLabel('Make call 101', { exact: true }).uncheck();
  await page.getByLabel('Search the calls').fill('o-199');
  await page.getByLabel('Make all the calls that match').uncheck();
  expect(await totals()).toBe('1,988 × refund, amount 19,880');
  await press('Approve 1,988 of 2,000');
  await inState('done');
  const kept = steps.map(({ args }) => args).filter(({ order }) => !/^o-(100$|199)/.test(order));
  expect(refund.calls).toEqual(kept);
});

test.each([
  [true, ['approve']],
  [false, ['approve', 'approve']],
])('a pending value is marked, and asked about again unless it is included: %s', async (isIncluded, answers) => {
  const pay = risky();
  const steps = [step('s1', 'pay', { to: 'Ana', euros: 1 }), step('s2', 'pay', { to: from('s1/to'), euros: 2 })];
  const agent = agentWith({ pay }, [plan(...steps)]);
  await agent.run('Pay', { id: 'r' });
  const { page, press, shows, inState } = await open({ agent, runId: 'r' });
  await shows('Details', 'to pending');
  await page.getByLabel('Also approve 1 call with pending values').setChecked(isIncluded);
  await press('Approve');
  if (!isIncluded) {
    await shows('Details', 'Approve 1 call?');
    await press('Approve');
  }
  await inState('done');
  expect([await answersOf(agent), pay.calls.length]).toEqual([answers, 2]);
});

test('an undo is marked, and cannot be left out', async () => {
  const tools = { pay: risky(undefined, { undo() {} }), look: spy('read', failWith(400)) };
  const second = { ...plan(step('s3', 'pay', { euros: 2 })), undo: ['s1'] };
  const agent = agentWith(tools, [plan(step('s1', 'pay', { euros: 1 }), step('s2', 'look')), second]);
  const { requests } = await agent.run('Pay', { id: 'r' });
  await agent.respond('r', requests[0].id, { type: 'approve' });
  const { page, button } = await open({ agent, runId: 'r' });
  await page.getByLabel('Make all the calls').uncheck();
  await button('Approve 1 of 2').waitFor();
  expect(
    await page
      .getByRole('row', { name: /undo pay s1/ })
      .getByRole('checkbox')
      .count(),
  ).toBe(0);
});

async function halted() {
  const undone = [];
  const tools = {
    hold: spy('write', undefined, { undo: () => void undone.push('hold') }),
    mail: spy('write'),
    look: spy('read', failWith(400)),
  };
  const first = plan(step('s1', 'hold'), step('s2', 'mail'), step('s3', 'look'));
  const agent = agentWith(tools, [first, { impossible: 'No room is left.' }, plan()]);
  await agent.run('Book', { id: 'r' });
  return { agent, undone, ...(await open({ agent, runId: 'r' }, phone)) };
}

test('a halted run shows its reason and effects, and continues with feedback', async () => {
  const { agent, page, press, shows, inState } = await halted();
  await shows('Details', 'No room is left.');
  expect(await page.getByRole('rowheader').allTextContents()).toEqual([
    expect.stringMatching(/hold s1\s*$/),
    expect.stringMatching(/mail s2.*cannot be undone/),
  ]);
  await page.getByLabel('To continue').fill('Try next door');
  await press('Continue');
  await inState('done');
  expect(JSON.stringify(agent.asked.at(-1))).toContain('Try next door');
});

test.each([
  ['keep', []],
  ['undo', ['hold']],
])('a halted run can be aborted, to %s its effects', async (choice, expected) => {
  const { undone, press, inState } = await halted();
  await press(`Abort and ${choice}`);
  await press(`Yes, abort and ${choice}`);
  await inState('aborted');
  expect(undone).toEqual(expected);
});

test('an id past 2^53 that a person types keeps its digits, in a plan and in an output', async () => {
  const [pay, note] = [risky(failWith(504)), spy('write')];
  const agent = agentWith({ pay, note }, [
    plan(step('s1', 'pay', { id: 1 }), step('s2', 'note', { id: from('s1/id') })),
  ]);
  await agent.run('Pay', { id: 'r' });
  const { page, press, inState } = await open({ agent, runId: 'r' });
  await press('Edit');
  const editor = page.getByLabel('The plan', { exact: true });
  await editor.fill((await editor.inputValue()).replace('"id": 1', '"id": 9007199254740993'));
  await press('Approve the edited plan');
  await page.getByLabel('If it happened').fill('{ "id": 9007199254740995 }');
  await press('It happened');
  await inState('done');
  expect([pay.calls, note.calls]).toEqual([[{ id: '9007199254740993' }], [{ id: '9007199254740995' }]]);
});

test('"It happened" needs no output, even from a tool that declares one', async () => {
  const output = z.object({ id: z.string() });
  const send = defineTool({
    description: 'Send',
    input: z.object({}),
    output,
    effect: 'write',
    execute: failWith(504),
  });
  const agent = agentWith({ send }, [plan(step('s1', 'send'))]);
  await agent.run('Send', { id: 'r' });
  const { press, inState } = await open({ agent, runId: 'r' });
  await press('It happened');
  await inState('done');
});

test('a doubt that an outage caused can be looked into again', async () => {
  let isDown = true;
  const reconcile = () => (isDown ? Promise.reject(httpError(503)) : { happened: true, output: 'sent' });
  const send = spy('write', failWith(504), { reconcile });
  const agent = agentWith({ send }, [plan(step('s1', 'send'))]);
  await agent.run('Send', { id: 'r' });
  const { press, inState } = await open({ agent, runId: 'r' });
  isDown = false;
  await press('Resume and look again');
  await inState('done');
  expect(send.calls).toHaveLength(1);
});

test.each([
  ['Cancel run', 'Yes, cancel it'],
  ['Reject and abort', 'Yes, abort it'],
])('"%s" works in planchart inspect when the model has no key', async (first, second) => {
  const { start, planned, cli } = workspace();
  await start([...planned(step('a', 'pay')), '--model', 'gpt-4o'], { env: { OPENAI_API_KEY: 'unused' } }).ended;
  const { seen } = start(['inspect', 'r', '--no-open']);
  await eventually(() => seen.stdout).toMatch(/\n$/);
  const { press, inState } = await open(seen.stdout.trim());
  await press(first);
  await press(second);
  await inState('aborted');
  expect((await cli('list', '--json')).stdout).toContain('aborted');
});

test('a run that is deleted loses its buttons', async () => {
  const { agent } = await twoPayments();
  const { page, button } = await open({ agent, runId: 'r' });
  await button('Approve').waitFor();
  await agent.store.delete('r');
  await page.getByRole('alert').getByText('has been deleted').waitFor();
  expect(await page.getByText(/^(Approve|Cancel run|Export)$/).count()).toBe(0);
});
