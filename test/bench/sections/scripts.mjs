import assert from 'node:assert/strict';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { createAgent, defineTool } from 'planchart';
import { z } from 'zod';
import { shown } from '../figures.mjs';

export const title = 'Scripts';
export const method = `CPU time of the process, in memory, for as many runs as make the same number of calls at each size.
A resume is of a script that has made all its calls and waits for approval of one more. "Approved" is a loop of high-risk
calls under one approval, with its rehearsal. Memory is read after a full collection, with runs that wait for approval.`;

const tool = (effect, risk) =>
  defineTool({ description: 'Echo', input: z.object({ n: z.number() }), effect, risk, execute: (input) => input });
const fail = { ...tool('write'), execute: () => Promise.reject(Object.assign(new Error('No'), { status: 400 })) };
const tools = { fail, get: tool('read'), put: tool('write'), pay: tool('write', 'high') };
const newAgent = () => createAgent({ tools, budget: { toolCalls: Infinity } });
const start = (agent, script) => agent.run('goal', { plan: { script } });
const approve = (agent, { id, requests }) =>
  agent.respond(id, requests[0].id, { type: 'approve', includePending: true });
const loop = (calls, body) => `for (let n = 0; n < ${calls}; n++) ${body};`;

/** Each prepares a run, and returns the work to be timed. */
const shapes = {
  'A loop': (agent, calls) => () => start(agent, loop(calls, 'await put({ n })')),
  'Caught failures': (agent, calls) => () => start(agent, loop(calls, 'await fail({ n }).catch(() => {})')),
  'Promise.all': (agent, calls) => () =>
    start(agent, `await Promise.all(Array.from({ length: ${calls} }, (_, n) => get({ n })))`),
  Approved: (agent, calls) => async () =>
    approve(agent, await start(agent, `let last = { n: 0 }; ${loop(calls, 'last = await pay({ n: last.n })')}`)),
  async 'A resume'(agent, calls) {
    const waiting = await start(agent, `${loop(calls, 'await put({ n })')} await pay({ n: 0 })`);
    return () => approve(agent, waiting);
  },
};

async function microsecondsPerCall(prepare, calls, total) {
  let spent = 0;
  for (let made = 0; made < total; made += calls) {
    const work = await prepare(newAgent(), calls);
    const before = process.cpuUsage();
    const { status, usage } = await work();
    const { user, system } = process.cpuUsage(before);
    assert.ok(status === 'done' && usage.toolCalls >= calls);
    spent += user + system;
  }
  return spent / total;
}

async function bytesInUse() {
  for (let turn = 0; turn < 3; turn++) globalThis.gc(await nextTurn());
  const { heapUsed, external } = process.memoryUsage();
  return heapUsed + external;
}

async function kilobytesPerWaitingRun(runs) {
  const agent = newAgent();
  const before = await bytesInUse();
  const waiting = await Promise.all(Array.from({ length: runs }, () => start(agent, 'await pay({ n: 1 })')));
  const after = await bytesInUse();
  assert.equal((await approve(agent, waiting[0])).status, 'done');
  return (after - before) / runs / 1024;
}

export async function measure({ quick }) {
  const [few, many, runs] = quick ? [100, 2000, 100] : [100, 10_000, 1000];
  const figures = [];
  for (const [name, prepare] of Object.entries(shapes)) {
    await microsecondsPerCall(prepare, few, 10 * few);
    const against = { name: `${few} calls`, value: await microsecondsPerCall(prepare, few, many) };
    const value = await microsecondsPerCall(prepare, many, many);
    figures.push({ name: `${name}: a call of ${shown(many)}`, value, unit: 'µs', against, atMost: 2 });
  }
  // An engine takes more than 500 KB.
  const value = await kilobytesPerWaitingRun(runs);
  return {
    figures: [...figures, { name: `Memory for each of ${shown(runs)} waiting runs`, value, unit: 'KB', atMost: 50 }],
  };
}
