import { postgresStore } from 'planchart/postgres';
import { expect, onTestFinished, test } from 'vitest';
import { agentWith, plan, step } from '../agent/kit.js';
import { inspectorOpener, risky } from '../inspector/page.js';
import { startPostgres } from '../scale/postgres-server.js';

const open = await inspectorOpener();

test('on PostgreSQL, the page finds a run that another connection started, and approves it', async () => {
  const server = await startPostgres();
  onTestFinished(() => server.stop());
  const pay = risky();
  const [starter, agent] = [0, 1].map(() => {
    const store = postgresStore(server.url);
    onTestFinished(() => store.close());
    return agentWith({ pay }, [plan(step('s1', 'pay', { euros: 12 })), plan()], { store });
  });
  await starter.run('Pay the hotel in Lisbon');
  await starter.run('Look at Lisbon');
  const { page, press, inState } = await open({ agent });
  await page.getByText('Look at Lisbon').waitFor();
  await page.getByRole('searchbox').fill('lisbon hotel');
  await page.getByText('Look at Lisbon').waitFor({ state: 'detached' });
  await page.getByRole('link').click();
  await press('Approve');
  await inState('done');
  expect(pay.calls).toEqual([{ euros: 12 }]);
});
