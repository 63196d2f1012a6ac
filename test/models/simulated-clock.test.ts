// In a file of its own, so that the parser and the search are loaded during the run.
import { createAgent, modelPlanner } from 'planchart';
import { simulatedClock } from 'planchart/testing';
import { expect, test } from 'vitest';
import { spy } from '../agent/kit.js';
import { modelSaying } from './asking.js';
import { planReply } from './chat-server.js';

test('on a simulated clock, loading the parser and the search is not taken for a silent model', async () => {
  const clock = simulatedClock(0);
  const planner = modelPlanner(modelSaying(planReply('finish("Done")')), { maxToolChars: 1000 });
  const tools = { look: spy('read', undefined, { description: 'Looks. '.repeat(200) }) };
  const run = await createAgent({ planner, tools, clock }).run('Look');
  expect([run.answer, run.usage.modelCalls, clock.now()]).toEqual(['Done', 1, 0]);
});
