// A plan that is a script, in each view of the inspector.
import { expect, test } from 'vitest';
import { agentWith, failWith, spy } from '../agent/kit.js';
import { desktop, inspectorOpener, risky } from '../inspector/page.js';

const open = await inspectorOpener();

const refunds = `const orders = await list({})
for (const { id } of orders) {
  try { await refund({ id, amount: 10 }) } catch {}
}
finish('Refunded')`;

async function refunding(size) {
  const refund = risky((input) => (input.id === 7 ? failWith(402)() : input));
  const list = spy('read', () => Array.from({ length: size }, (_, id) => ({ id })));
  const agent = agentWith({ list, refund }, [{ script: refunds }, { steps: [], answer: 'All but one' }], {
    budget: { toolCalls: size + 1 },
  });
  const { requests } = await agent.run('Refund', { id: 'r' });
  return { agent, refund, approve: () => agent.respond('r', requests[0].id, { type: 'approve' }) };
}

test("a script's calls are approved together, and each line counts its own at the scrubber's event", async () => {
  const { agent, refund } = await refunding(20);
  const { page, press, shows, inState } = await open({ agent, runId: 'r' });
  const sites = () => page.locator('.site').allTextContents();
  await shows('Details', '20 × refund, amount 200');
  expect(await sites()).toEqual(['list 1 succeeded', 'refund 20 proposed']);
  expect(await page.locator('[data-token=keyword]').allTextContents()).toContain('await');
  await page.getByLabel('Make call 20').uncheck();
  await press('Approve 19 of 20');
  await inState('done');
  expect(refund.calls).toHaveLength(19);
  expect(await sites()).toEqual(['list 1 succeeded', 'refund 18 succeeded2 failed']);

  const third = (await agent.store.read('r')).filter(({ type }) => type === 'attempt.started')[3];
  await page.getByRole('slider').fill(`${third.seq}`);
  expect(await sites()).toEqual(['list 1 succeeded', 'refund 2 succeeded1 running']);
});

test('a line leads to its steps, and a step to its line', async () => {
  const { agent, approve } = await refunding(20);
  await approve();
  const { page, pane, press, shows, tab } = await open({ agent, runId: 'r' });
  await page.locator('.site').last().click();
  await press('failed');
  await pane('Details').getByText('"id":7').click();
  await shows('Details', 'HTTP 402');
  await tab('Timeline');
  await press('Line 3 of the script');
  await page.reload();
  await shows('Details', 'Its steps so far: 20');
  expect(await page.locator('.script [aria-current=true] small').textContent()).toBe('3');
});

test('a loop of 5,000 calls is one row that opens, and its failure stays in view', async () => {
  const { agent, approve } = await refunding(5000);
  await approve();
  const { page, pane, shows } = await open({ agent, runId: 'r' }, desktop);
  await shows('Events', 'HTTP 402');
  expect(await page.locator('.site').last().textContent()).toBe('refund 4,999 succeeded1 failed');
  await shows('Timeline', '5,000 × refund');
  expect(await pane('Timeline').locator('.lane').count()).toBe(4);
  expect(await pane('Timeline').locator('.lane [data-ending=bad]').count()).toBe(1);
  await pane('Timeline').getByText('5,000 × refund').click();
  await expect.poll(() => pane('Timeline').locator('.lane').count(), { timeout: 20_000 }).toBeGreaterThan(5);

  const loop = pane('Events').getByRole('button', { name: '4,992 × refund' });
  await loop.click();
  await shows('Events', '"id":4999');
  await page.getByRole('toolbar', { name: 'Events' }).press('ArrowUp');
  await page.keyboard.press('ArrowUp');
  await page.keyboard.press('Enter');
  await loop.and(page.locator('[aria-expanded=false]')).waitFor();
  expect(await page.locator('*').count()).toBeLessThan(1500);
});

test('a replan is a diff of two scripts, and each can be shown', async () => {
  const script = (line) => `const a = await look({ n: 1 })\n${line}\nfinish('ok')`;
  const agent = agentWith({ look: spy('read') }, [{ script: script('null.n') }, { script: script('a.n') }]);
  await agent.run('Look', { id: 'r' });
  const { page, press, shows, tab } = await open({ agent, runId: 'r' });
  await press('‹ Earlier');
  await shows('Views', 'null.n');
  await tab('Replans');
  await shows('Views', 'script-error');
  expect(await page.locator('[data-change]').allTextContents()).toEqual(['−null.n', '+a.n']);
});

test('a script is read before it runs, and editing it shows each line that the check refuses', async () => {
  const send = spy('write');
  const script = "const to = 'Ana'\nawait send({ to })\nfinish('Sent')";
  const agent = agentWith({ send }, [{ script }], { approval: 'always' });
  await agent.run('Send', { id: 'r' });
  const { page, press, shows, inState, faults } = await open({ agent, runId: 'r' });
  await shows('Details', 'await send({ to })');
  await press('Edit');
  const editor = page.getByLabel('The plan', { exact: true });
  expect(await editor.inputValue()).toBe(script);
  await editor.fill(`${script.replace('send(', 'sendd(')}${'\n'.repeat(80)}await mail({})`);
  await press('Approve the edited plan');
  await page.getByRole('alert').getByText('sendd').waitFor();
  const selected = () =>
    editor.evaluate((area) => [area.value.slice(area.selectionStart, area.selectionEnd), area.scrollTop > 100]);
  expect(await selected()).toEqual(['await sendd({ to })', false]);
  await press('Go to line 83');
  expect(await selected()).toEqual(['await mail({})', true]);
  await editor.fill(script.replace('Ana', 'Bo'));
  await press('Approve the edited plan');
  await inState('done');
  expect(send.calls).toEqual([{ to: 'Bo' }]);
  expect(faults.splice(0)).toEqual([expect.stringContaining('400')]);
});
