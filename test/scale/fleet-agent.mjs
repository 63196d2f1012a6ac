import { setTimeout as sleep } from 'node:timers/promises';
import { createAgent, defineTool } from 'planchart';
import { postgresStore } from 'planchart/postgres';
import * as z from 'zod';

const input = z.object({ name: z.string(), ms: z.number().optional() });

/** One step for each tool named, each calling the provider as `<run>/<position>`. */
export const planOf = (id, tools, ms = 0) => ({
  steps: tools.map((tool, i) => ({ id: `s${i + 1}`, tool, args: { name: `${id}/${i + 1}`, ms } })),
  answer: 'finished',
});

/** The agent that clients and workers share. Its goal is its plan, as JSON; any other goal gets a question. */
export function fleetAgent({
  database,
  provider,
  store,
  without,
  approves,
  settleMs = 500,
  toolCalls = Infinity,
  beforeCall,
  onEvent,
}) {
  async function post(path, body, signal) {
    const request = { method: 'POST', body: JSON.stringify({ ...body, pid: process.pid }), signal };
    const response = await fetch(`${provider}${path}`, request);
    if (!response.ok) throw response;
    return response.json();
  }
  const write = {
    description: 'Has an effect at the provider',
    input,
    effect: 'write',
    settleMs,
    execute(call, { key, signal }) {
      beforeCall?.(call.name);
      return post('/do', { ...call, key }, signal);
    },
  };
  const reconcile = async (_, { key, signal }) =>
    (await post('/find', { key }, signal)) ? { happened: true, output: true } : { happened: false };
  const undo = (_, { input: { name }, key }) => post('/do', { name: `${name} undone`, key });
  const instant = { description: 'Does nothing', input, execute: ({ name }) => name };

  const definitions = {
    book: { ...write, reconcile, undo },
    mail: write,
    pay: { ...write, reconcile, risk: 'high' },
    fetch: { ...instant, effect: 'read', execute: ({ name }) => `${name} `.repeat(300_000) },
    hook: {
      ...instant,
      effect: 'read',
      execute: ({ ms }, { suspend }) => suspend({ timeoutMs: ms }),
      retry: { maxAttempts: 1 },
    },
    order: { ...write, execute: ({ ms }, { suspend }) => suspend({ timeoutMs: ms || 600_000 }), reconcile },
    whoami: { ...instant, effect: 'read', execute: (_, { context }) => context },
    instant: { ...instant, effect: 'write' },
  };
  const kept = Object.entries(definitions).filter(([name]) => name !== without);
  return createAgent({
    tools: Object.fromEntries(kept.map(([name, definition]) => [name, defineTool(definition)])),
    context: (meta) => ({ user: meta?.user, pid: process.pid }),
    async planner({ goal, answers, replans, thread }) {
      if (replans.length && replans.at(-1).trigger === 'steered') return { steps: [], answer: replans.at(-1).message };
      if (goal === 'Take it back') return { undo: [thread.at(-1).steps[0].id], steps: [], answer: thread.at(-1).goal };
      if (goal === 'Book, then give up' && !answers.length) return { impossible: 'Sold out.' };
      if (goal.startsWith('{')) return JSON.parse(goal);
      if (goal === 'unplannable' && !(await post('/find', { key: 'mended' }))) throw new Error('No quota.');
      return answers.length ? { steps: [], answer: answers[0].text } : { question: 'Which one?' };
    },
    store: postgresStore(database, store),
    retry: { baseMs: 100, maxAttempts: 10 },
    budget: { toolCalls },
    onRequest: approves && (({ kind }) => (kind === 'approval' ? sleep(500, { type: 'approve' }) : undefined)),
    onEvent,
  });
}
