// The agents that the crash tests run, in this process and in others.
import { appendFileSync, readFileSync } from 'node:fs';
import { agentTool, createAgent, defineTool, NoEffectError } from 'planchart';
import { sqliteStore } from 'planchart/sqlite';
import * as z from 'zod';
import { simulatedClock } from '../../src/testing/simulated-clock.js';
import { refundsPlanner } from '../../stories/refunds/planner.js';
import { shopTools } from '../../stories/refunds/tools.js';
import { overHttp } from '../../stories/travel/client.js';
import { travelPlanner } from '../../stories/travel/planner.js';
import { travelTools } from '../../stories/travel/tools.js';

/** The lease outlasts any test, so a run can only be taken over by seeing that its owner is dead. */
export const storeAt = (file) => sqliteStore(file, { leaseMs: 3_600_000 });

export const die = () => process.kill(process.pid, 'SIGKILL');

/** With `undo`, the verifier turns down the finished trip, and a person has all three orders taken back. */
function travel({ urls, undo, reconcile = true }, store) {
  const tools = travelTools(overHttp(urls));
  return createAgent({
    planner: travelPlanner,
    tools: reconcile ? tools : { ...tools, bookFlight: { ...tools.bookFlight, reconcile: undefined } },
    retry: { baseMs: 2 },
    onRequest: ({ kind }) => ({ approval: { type: 'approve' }, halted: { type: 'undo' } })[kind],
    ...(undo && { verifier: () => 'The trip is off.' }),
    store,
  });
}

/** Every call of its tools adds a line to the file `log`. The process dies on writing the line `dieOn`. */
function lines({ log, dieOn, now, retry }, store, released) {
  function write(line) {
    appendFileSync(log, `${line}\n`);
    if (line === dieOn) die();
    return line;
  }
  const tool = (execute, more = {}) =>
    defineTool({
      description: 'Adds a line',
      input: z.object({ line: z.string() }),
      effect: 'write',
      execute,
      ...more,
    });
  const append = tool(({ line }) => write(line));
  const careful = tool(({ line }) => write(line), {
    reconcile: ({ line }) => ({ happened: readFileSync(log, 'utf8').split('\n').includes(line), output: line }),
    undo: (line) => write(`undo ${line}`),
  });
  function innerPlanner({ steps }) {
    write(`ask ${steps.length + 1}`);
    const step = { id: 'i', tool: 'careful', args: { line: `inner ${steps.length + 1}` } };
    return steps.length < 3 ? { steps: [step] } : { steps: [], answer: steps.length };
  }
  const tools = {
    append,
    careful,
    risky: tool(({ line }) => released.then(() => write(line)), { risk: 'high' }),
    keyed: tool(({ line }, { key }) => write(key) && write(line), { effect: 'idempotent' }),
    busy: tool(({ line }, { attempt }) => {
      throw new NoEffectError(write(`${line} ${attempt}`), { transient: true });
    }),
    delegate: agentTool(createAgent({ planner: innerPlanner, tools: { careful } })),
  };
  return createAgent({
    planner: () => ({ impossible: 'There is no other plan.' }),
    tools,
    retry: retry ?? { baseMs: 2 },
    ...(now && { clock: simulatedClock(now), budget: { activeMs: Infinity } }),
    store,
  });
}

/** The refunds story's job, with every page read at once and every refund asked for at once. */
const atOnce = `const first = await listOrders({ page: 1 })
const rest = await Promise.all(Array.from({ length: first.pages - 1 }, (_, at) => listOrders({ page: at + 2 })))
const late = [first, ...rest].flatMap(({ orders }) => orders).filter((o) => o.deliveredOn > o.promisedOn && o.totalCents > 5000)
const paid = await Promise.all(late.map((o) => refundOrder({ orderId: o.id, amountCents: o.totalCents }).catch(() => null)))
return paid.flatMap((refund) => refund?.orderId ?? [])`;

/** With `concurrent`, several refunds are in flight when the process dies. */
function refunds({ url, together, concurrent = false }, store) {
  const tools = shopTools(url);
  return createAgent({
    planner: (request, context) =>
      together && request.reason === 'start' ? { script: atOnce } : refundsPlanner(request, context),
    tools: { ...tools, refundOrder: { ...tools.refundOrder, concurrent } },
    // A crash uses up an attempt, and one call may meet several.
    retry: { baseMs: 2, maxAttempts: 10 },
    onRequest: ({ kind }) => (kind === 'approval' ? { type: 'approve' } : undefined),
    store,
  });
}

export const agents = { travel, refunds, lines };

/** Starts a run, or carries it on if a process has started it. */
export const carryOn = async (agent, id = 'trip') =>
  (await agent.store.summary(id)) ? agent.resume(id) : agent.run('Go', { id });
