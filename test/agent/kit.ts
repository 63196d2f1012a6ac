import { type AgentOptions, createAgent, defineTool, memoryStore, type RunEvent } from 'planchart';
import { scriptedPlanner, simulatedClock } from 'planchart/testing';
import * as z from 'zod';

/** A tool that takes any arguments and records its calls. */
export function spy(effect, execute = (input, _context) => input, more = {}) {
  const calls = [];
  const tool = defineTool({
    description: 'A tool under test',
    input: z.looseObject({}),
    effect,
    execute(input, context) {
      calls.push(input);
      return execute(input, context);
    },
    ...more,
  });
  return Object.assign({ ...tool }, { calls });
}

export const step = (id, tool, args = {}, more = {}) => ({ id, tool, args, ...more });
export const plan = (...steps) => ({ steps, answer: 'ok' });
export const giveUp = { impossible: 'enough' };
export const approve = { type: 'approve' };
export const from = ($from) => ({ $from });

export const httpError = (status, more = {}) => Object.assign(new Error(`HTTP ${status}`), { status, ...more });
export const failWith = (status) => () => Promise.reject(httpError(status));
export const never = () => new Promise(() => {});
export const untilAborted = (_input, { signal }) =>
  new Promise((_, reject) => signal.addEventListener('abort', () => reject(signal.reason)));

export function gate() {
  let open = (_value?) => {};
  const opened = new Promise((resolve) => (open = resolve));
  return { open, opened };
}

/** An agent with a scripted planner and short backoffs. */
export function agentWith(tools, decisions, options: Partial<AgentOptions> = {}) {
  const planner = Array.isArray(decisions) ? scriptedPlanner(decisions) : decisions;
  const agent = createAgent({ tools, planner, retry: { baseMs: 1 }, ...options });
  return Object.assign(agent, { asked: planner.requests });
}

/** Answers one of a waiting run's requests. */
export const respond = (agent, run, response, index = 0) => agent.respond(run.id, run.requests[index].id, response);

export async function journalOf(agent, id) {
  const events: RunEvent[] = [];
  for await (const event of agent.events(id)) events.push(event);
  return events;
}

export const statuses = (run) => Object.fromEntries(run.steps.map(({ id, status }) => [id, status]));

export const jumpingClock = (start = 1_800_000_000_000) => simulatedClock(start);

/** A store that holds a run as a crash just after the first event that `isLast` accepts would have left it. */
export async function crashedAt(agent, id, isLast) {
  const events = await journalOf(agent, id);
  const index = events.findIndex(isLast);
  if (index < 0) throw new Error('The run has no such event.');
  return storeWith(events.slice(0, index + 1));
}

/** A store that holds these journals, as a crash would have left them. */
export async function storeWith(...journals) {
  const store = memoryStore();
  for (const events of journals) {
    const [{ id, goal, parent }] = events;
    const lease = await store.claim(id, { create: { goal, parent }, onCancel() {}, onLost() {} });
    await lease.append({ events, sync: false, status: 'paused', usage: {} });
    await lease.release();
  }
  return store;
}
