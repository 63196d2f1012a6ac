// Suspended calls, steering, forks and threads, in the inspector.
import { expect, test } from 'vitest';
import { agentWith, from, gate, jumpingClock, plan, spy, step } from '../agent/kit.js';
import { inspectorOpener } from '../inspector/page.js';

const open = await inspectorOpener();

async function suspended(options?) {
  const hook = spy('write', (_, { suspend }) => suspend({ timeoutMs: 3_600_000 }));
  const agent = agentWith({ hook }, [{ steps: [step('s1', 'hook', { job: 7 })], answer: from('s1') }, plan()], options);
  await agent.run('Wait for the job', { id: 'r' });
  return { agent, ...(await open({ agent, runId: 'r' })) };
}

test('a suspended call can be given its result, digit for digit', async () => {
  const { agent, page, press, shows, inState } = await suspended();
  await shows('Details', '"job": 7');
  await shows('Views', 'suspended');
  await page.getByLabel('Its output').fill('{ "id": 9007199254740993 }');
  await press('Give the result');
  await inState('done');
  expect((await agent.get('r')).answer).toEqual({ id: '9007199254740993' });
});

test('a suspended call can be told that it failed', async () => {
  const { agent, page, press, inState } = await suspended();
  await page.getByLabel('Its output').fill('The job crashed');
  await press('It failed');
  await inState('done');
  expect(agent.asked[1].replans[0].message).toContain('The job crashed');
});

test('a wait that is overdue can be ended', async () => {
  const base = jumpingClock();
  let lateMs = 0;
  const { agent, press, button } = await suspended({ clock: { ...base, now: () => base.now() + lateMs } });
  lateMs = 7_200_000;
  await press('Resume if overdue');
  await button('Give the result').waitFor({ state: 'detached' });
  expect((await agent.get('r')).requests.map(({ kind }) => kind)).not.toContain('result');
});

test('a run that another caller runs can be steered, and the steer is marked', async () => {
  const slow = gate();
  const send = spy('write', () => slow.opened);
  const agent = agentWith({ send }, [plan(step('s1', 'send', { n: 1 }), step('s2', 'send', { n: 2 })), plan()]);
  const running = agent.run('Send both', { id: 'r' });
  const { page, press, shows, tab, button } = await open({ agent, runId: 'r' });
  await shows('Views', 'running');
  await press('Steer');
  await page.keyboard.type('One is enough');
  await press('Send to the planner');
  await page.getByTitle(/^steer at event/).waitFor();
  await button('Send to the planner').waitFor({ state: 'detached' });
  slow.open('sent');
  await running;
  await tab('Replans');
  await shows('Views', 'One is enough');
  expect(send.calls).toEqual([{ n: 1 }]);
});

test('a fork opens as a new run, with the steps that it inherited and a way back', async () => {
  const book = spy('write');
  const first = plan(step('s1', 'book', { what: 'flight' }), step('s2', 'book', { what: 'hotel' }));
  const agent = agentWith({ book }, [first, plan(step('s3', 'book', { what: 'hostel' }))]);
  await agent.run('Book', { id: 'r' });
  const { page, press, shows } = await open({ agent, runId: 'r' });
  await page.locator('.step').last().click();
  await press('Fork from here');
  await press('Yes, fork it');
  await page.getByText('Original run').waitFor();
  await page.locator('.step[data-tone=succeeded]', { hasText: 's3' }).waitFor();
  expect(await page.locator('.band h3').allTextContents()).toEqual(['Inherited', 'Plan 1']);
  await page.locator('.step', { hasText: 's2' }).click();
  await shows('Details', 'r, after the fork');
  await page.getByText('Original run').click();
  await page.getByText('Inherited').waitFor({ state: 'detached' });
  expect(book.calls.map(({ what }) => what)).toEqual(['flight', 'hotel', 'hostel']);
});

test.each(['fork', 'thread'])('a %s whose plan is a script draws its inherited steps too', async (kind) => {
  const scripts = ["await book({ room: 4 })\nawait look({})\nfinish('ok')", "await undo('s1')\nfinish('Cancelled')"];
  const tools = { book: spy('write', undefined, { undo() {} }), look: spy('read') };
  const agent = agentWith(
    tools,
    scripts.map((script) => ({ script })),
  );
  await agent.run('Book', { id: 'first', thread: kind === 'thread' ? 't' : undefined });
  const { id } = await (kind === 'fork' ? agent.fork('first', { before: 's2' }) : agent.run('Cancel', { thread: 't' }));
  const { page, press, shows } = await open({ agent, runId: id });
  await shows('Views', "undo('s1')");
  await press('1 inherited step');
  await page.locator('.step[data-tone=undone]', { hasText: 'book' }).click();
  await page.reload();
  await page.locator('.step[aria-current=true]', { hasText: 's1' }).waitFor();
  await press("This run's plan");
  await shows('Views', "undo('s1')");
});

test('a thread reads as a conversation, and leads to its other runs', async () => {
  const book = spy('write', undefined, { undo() {} });
  const replies = [
    { steps: [step('s1', 'book')], answer: 'Booked' },
    { steps: [], undo: ['s1'], answer: 'Cancelled' },
    plan(),
  ];
  const agent = agentWith({ book }, replies);
  await agent.run('Book a room', { id: 'first', thread: 't' });
  await agent.run('Never mind', { id: 'second', thread: 't' });
  await agent.run('Something else');
  const { page, tab, shows } = await open({ agent, runId: 'second' });
  await shows('Views', 'undone');
  await tab('Thread');
  expect(await page.locator('.turn').allTextContents()).toEqual([
    expect.stringMatching(/^Turn 1 doneBook a room.*book.*Booked$/),
    expect.stringMatching(/^Turn 2 doneNever mindUndone from earlier turns: bookCancelled$/),
  ]);
  await page.getByText('All the runs of this thread').click();
  await page.getByText('Book a room').waitFor();
  await page.getByRole('searchbox').waitFor();
  await expect
    .poll(() => page.locator('.run-row code').allTextContents(), { timeout: 20_000 })
    .toEqual(['second', 'first']);
});
