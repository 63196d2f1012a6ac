import { createAgent } from 'planchart';
import { openaiModel } from 'planchart/openai';
import type { Story, StoryOptions } from '../story.js';
import { overHttp } from './client.js';
import { travelPlanner } from './planner.js';
import { createProviders } from './providers.js';
import { serve } from './servers.js';
import { travelTools } from './tools.js';

export const goal =
  'Book the cheapest flight to Lisbon and three nights at the cheapest hotel there, then pay for both';

function whoPlans(env: NonNullable<StoryOptions['env']>) {
  const apiKey = env.OPENAI_API_KEY?.trim();
  if (!apiKey) {
    const notice = 'A small rule-based planner stands in for the model. Set OPENAI_API_KEY to plan with a real one.';
    return { notice, planning: { planner: travelPlanner } };
  }
  const name = env.OPENAI_MODEL?.trim() || 'gpt-5-mini';
  const model = openaiModel({ model: name, apiKey, baseURL: env.OPENAI_BASE_URL?.trim() || undefined });
  return { notice: `The model ${name} plans, as OPENAI_API_KEY is set.`, planning: { model } };
}

export const travel = {
  summary: 'A hotel answers 500 for good: the run retries, replans to another, keeps its flight and asks before paying',
  async open({ store, env = process.env }: StoryOptions = {}) {
    const { notice, planning } = whoPlans(env);
    const providers = createProviders();
    const { urls, close } = await serve(providers);
    const agent = createAgent({
      ...planning,
      tools: travelTools(overHttp(urls)),
      instructions: 'Pay last, once both bookings stand and you have seen their prices.',
      // Shorter than the default of a second, to keep the story brief.
      retry: { baseMs: 250 },
      store,
    });
    return { agent, goal, notice, providers, run: (options) => agent.run(goal, options), close };
  },
} satisfies Story;
