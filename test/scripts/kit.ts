import { agentWith, giveUp, jumpingClock, spy } from '../agent/kit.js';

export const orders = [1, 2, 3].map((n) => ({ id: `O${n}`, cents: 100 * n }));

/** A read, a write and a high-risk one. `made` has every change, in order. */
export function shop(more = {}) {
  const made = [];
  const change = (name, options) =>
    spy(
      'write',
      (input) => {
        if (input.fails) throw Object.assign(new Error(`HTTP ${input.fails}`), { status: input.fails });
        return { id: `${name}${made.push([name, input])}`, ok: true };
      },
      { undo: ({ id }) => void made.push(['undo', id]), ...options },
    );
  const tools = {
    list: spy('read', () => ({ orders })),
    echo: spy('read'),
    note: change('note', {}),
    pay: change('pay', { risk: 'high' }),
    ...more,
  };
  return { tools, made };
}

/** An agent whose planner gives these decisions, where text is a script, and then gives up. */
export function scripted(decisions, { tools: more = {}, ...options } = {}) {
  const { tools, made } = shop(more);
  const all = [decisions].flat().map((one) => (typeof one === 'string' ? { script: one } : one));
  const clock = options.clock ?? jumpingClock();
  const agent = agentWith(tools, [...all, giveUp], { timeZone: 'UTC', undoOnAbort: false, ...options, clock });
  return { agent, tools, made, clock, asked: agent.asked };
}

export async function play(decisions, options = {}) {
  const world = scripted(decisions, options);
  return { ...world, run: await world.agent.run('goal') };
}

/** The answer of a script; or, so that a test's failure says why, what the planner was told instead. */
export async function answerOf(script, options = {}) {
  const { run, asked } = await play(script, options);
  return run.status === 'done' ? run.answer : (asked[1]?.problems ?? run.replans[0] ?? run);
}

export const inputsOf = ({ requests: [{ calls }] }) => calls.map(({ input }) => input);
