import { explain, memoryStore } from 'planchart';
import { expect, test } from 'vitest';
import { refunds } from '../../stories/refunds/index.js';
import { approved, opened } from './kit.js';

test.each([
  ['its own SQLite file', undefined],
  ['a store that was passed in', memoryStore()],
])('one approval covers 60 refunds, through a crash and a decline, on %s', async (_, store) => {
  const story = await opened(refunds, { store });
  const heard = [];
  const { run, asked } = await approved(story, { onEvent: (event) => heard.push(event) });

  expect(asked.map(({ calls, complete }) => [calls.length, complete])).toEqual([[60, true]]);
  expect(story.shop.refunds.map(({ orderId, amountCents }) => ({ orderId, amountCents }))).toEqual(
    asked[0].calls.map(({ input }) => input).filter(({ orderId }) => orderId !== 'A1271'),
  );
  expect(run.answer).toMatch(/^Refunded 59 of 400 orders\. Not refunded: A1271 \(.*card is closed\)\.$/);
  expect(run.usage).toMatchObject({ toolCalls: 68, modelCalls: 2 });
  expect(heard).toEqual(await story.agent.store.read(run.id));
  expect(explain(heard)).toMatch(/stopped without warning[\s\S]*\(refundOrder\): it did happen/);
});

test('the shop pays twice if it is asked twice', async () => {
  const { shop } = await opened(refunds);
  for (const _ of [1, 2]) shop.handle('POST', '/refunds', { orderId: 'A1006', amountCents: 100, reference: 'same' });
  expect(shop.refunds).toHaveLength(2);
});
