import { createAgent, memoryStore } from 'planchart';
import { simulatedClock } from 'planchart/testing';
import { expect, test } from 'vitest';
import { inProcess } from '../../stories/travel/client.js';
import { goal, travel } from '../../stories/travel/index.js';
import { travelPlanner } from '../../stories/travel/planner.js';
import { createProviders } from '../../stories/travel/providers.js';
import { travelTools } from '../../stories/travel/tools.js';
import { answerReply, chatServer, planReply } from '../models/chat-server.js';
import { approved, opened } from './kit.js';

const live = (providers) =>
  Object.values(providers).flatMap(({ orders }) =>
    orders.filter(({ cancelled }) => !cancelled).map(({ item, priceEur }) => `${item} ${priceEur}`),
  );

test('the trip keeps its flight, moves to the second hotel, and is paid for once approved', async () => {
  const store = memoryStore();
  const story = await opened(travel, { store });
  const { run, asked } = await approved(story);

  expect(story.notice).toMatch(/rule-based/);
  expect(run.answer).toBe(
    'Booked flight TP1351 (FL-1001) and three nights at Hotel Baixa (HT-1001), and paid €570 (PAY-1001).',
  );
  expect(run.replans).toMatchObject([{ trigger: 'retries-exhausted', stepId: 'hotel' }]);
  expect(run.steps.find(({ id }) => id === 'hotel')).toMatchObject({ status: 'failed', attempts: 3 });
  expect(asked).toMatchObject([{ kind: 'approval', plan: { analysis: expect.stringContaining('Alfama is down') } }]);
  expect(live(story.providers)).toEqual(['flight TP1351 180', 'Hotel Baixa 390', 'card charge 570']);
  expect(await store.summary(run.id)).toMatchObject({ status: 'done' });
});

test('refusing the payment cancels the flight', async () => {
  const story = await opened(travel);
  const waiting = await story.run();
  const run = await story.agent.respond(waiting.id, waiting.requests[0].id, { type: 'reject' });

  expect(run).toMatchObject({ status: 'aborted', reason: { code: 'rejected' }, outstanding: [] });
  expect(story.providers.airline.orders).toMatchObject([{ cancelled: true }]);
  expect(live(story.providers)).toEqual([]);
});

test('the providers book twice when asked twice', () => {
  const { airline } = createProviders();
  for (const _ of [1, 2]) airline.handle('POST', '/orders', { offerId: 'tp1351', reference: 'same' });
  expect(airline.orders).toHaveLength(2);
});

test.each([
  [[], ['flight TP1351 180', 'Hotel Alfama 330', 'card charge 510']],
  [
    ['alfama', 'baixa'],
    ['flight TP1351 180', 'Hotel Chiado 540', 'card charge 720'],
  ],
  [['alfama', 'baixa', 'chiado'], []],
])('the rules follow the evidence when these hotels are down: %j', async (down, expected) => {
  const providers = createProviders();
  const { handle, orders } = providers.hotels;
  providers.hotels.handle = (method, path, body) => {
    if (down.includes(body?.offerId)) return { status: 500, body: { error: 'down' } };
    if (body?.offerId !== 'alfama') return handle(method, path, body);
    orders.push({ id: 'HT-1', reference: body.reference, item: 'Hotel Alfama', priceEur: 330, cancelled: false });
    return { status: 201, body: orders[0] };
  };
  const tools = travelTools(inProcess(providers));
  const options = { approval: 'never', onRequest: () => ({ type: 'undo' }), clock: simulatedClock() };
  const run = await createAgent({ planner: travelPlanner, tools, ...options }).run(goal);

  expect(run.status).toBe(expected.length ? 'done' : 'aborted');
  expect(live(providers)).toEqual(expected);
});

test('with OPENAI_API_KEY the model plans, and is shown why the hotel failed', async () => {
  const { baseURL, requests } = await chatServer([
    planReply(
      'const [flights, hotels] = await Promise.all([searchFlights({ city: "Lisbon" }), searchHotels({ city: "Lisbon" })])',
      'await bookFlight({ offerId: flights[0].id })',
      'await bookHotel({ offerId: hotels[0].id })',
    ),
    planReply('await bookHotel({ offerId: "chiado" })', 'await pay({ amountEur: 720 })'),
    answerReply('All booked.'),
  ]);
  const story = await opened(travel, { env: { OPENAI_API_KEY: 'sk-story', OPENAI_BASE_URL: baseURL } });
  const { run } = await approved(story);

  expect(story.notice).toMatch(/gpt-5-mini plans/);
  expect(run.answer).toBe('All booked.');
  expect(requests[0].headers.authorization).toBe('Bearer sk-story');
  expect(requests[1].prompt).toContain('Hotel Alfama is down');
  expect(live(story.providers)).toEqual(['flight TP1351 180', 'Hotel Chiado 540', 'card charge 720']);
});
