import { copyFileSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { explain } from 'planchart';
import { sqliteStore } from 'planchart/sqlite';
import { replay, simulatedClock } from 'planchart/testing';
import { expect, onTestFinished, test } from 'vitest';
import * as z from 'zod';
import { tempFolder } from '../temp-folder.js';
import { agentWith, approve, journalOf, spy, storeWith } from './kit.js';

// Written by the first release. Never regenerate these: they stand for the journals that users already have.
const fixture = (name) => new URL(`../fixtures/${name}`, import.meta.url);
const results = JSON.parse(readFileSync(fixture('format-1.results.json'), 'utf8'));

function openCopy(tools = {}, change = (_file) => {}) {
  const folder = tempFolder();
  const file = join(folder, 'runs.db');
  copyFileSync(fixture('format-1.db'), file);
  change(file);
  const store = sqliteStore(file);
  onTestFinished(() => store.close());
  return Object.assign(agentWith(tools, [], { store }), { file });
}

test('journals of format 1, which hold every type of event, open whole', async () => {
  const agent = openCopy();
  const types = new Set();
  for (const [id, result] of Object.entries(results)) {
    const events = await journalOf(agent, id);
    for (const { type } of events) types.add(type);
    expect(await agent.get(id)).toMatchObject(result);
    expect(explain(events)).toContain(result.goal);
  }
  expect(types.size).toBe(37);
});

test('a run that format 1 left waiting can be finished', async () => {
  const pay = spy('write', undefined, { risk: 'high' });
  const run = await openCopy({ pay }).respond('waiting', results.waiting.requests[0].id, { type: 'approve' });
  expect([run.answer, pay.calls]).toEqual(['USD', [{ usd: 5, currency: 'USD' }]]);
});

test('a file in which an amount has been changed is refused, and left untouched', async () => {
  const pay = spy('write', undefined, { risk: 'high' });
  const agent = openCopy({ pay }, (file) =>
    writeFileSync(file, readFileSync(file, 'latin1').replaceAll('"usd":5', '"usd":9'), 'latin1'),
  );
  const before = readFileSync(agent.file);
  const calls = [
    agent.resume('waiting'),
    agent.cancel('waiting'),
    agent.respond('waiting', results.waiting.requests[0].id, { type: 'approve' }),
  ];
  expect(await Promise.all(calls.map((call) => call.catch(({ code }) => code)))).toEqual(
    Array(3).fill('corrupt-journal'),
  );
  await agent.store.close();
  expect([readFileSync(agent.file).equals(before), pay.calls]).toEqual([true, []]);
});

// Each has the journal, the ids of the open requests, and the calls that tools got, as `[tool, key]`. The crashes were SIGKILLs.
const runs = JSON.parse(readFileSync(fixture('format-1.runs.json'), 'utf8'));

/** Today's agent on one of those runs, with the tools that it was made with. */
async function reopened(id, more = {}) {
  const calls = [];
  const noting =
    (name, result) =>
    (value, { key }) =>
      calls.push([name, key]) && (result ?? value);
  const input = z.object({ usd: z.number(), currency: z.string().default('USD') });
  const tools = {
    look: spy('read', noting('look')),
    bad: spy('read', noting('bad')),
    book: spy('write', noting('book'), {
      undo: noting('undo book'),
      ...(more.reconciles && { reconcile: noting('reconcile book', { happened: true, output: 'found' }) }),
    }),
    put: spy('idempotent', noting('put'), { undo: noting('undo put') }),
    pay: spy('write', noting('pay'), { risk: 'high', concurrent: true, input }),
  };
  const { events } = runs[id];
  const options = { store: await storeWith(events), clock: simulatedClock(events.at(-1).at + 1000) };
  const agent = agentWith(tools, [], { ...options, retry: { baseMs: 5 }, undoOnAbort: true });
  return { ...runs[id], agent, calls, before: runs[id].calls, keyOf: (n) => `${events[0].nonce}-${n}` };
}

const idsOf = ({ requests }) => requests.map(({ id }) => id);

test('a plan that format 1 put up for approval is approved under the same request id', async () => {
  const { agent, requests, calls, keyOf } = await reopened('plan-approval');
  const run = await agent.respond('plan-approval', requests[0], approve);
  expect([run.status, calls]).toEqual(['done', [['pay', keyOf(1)]]]);
});

test('two approvals that format 1 left open keep their ids, and each lets only its own call go', async () => {
  const { agent, requests, calls, keyOf } = await reopened('two-approvals');
  expect(idsOf(await agent.resume('two-approvals'))).toEqual(requests);
  expect(idsOf(await agent.respond('two-approvals', requests[1], approve))).toEqual([requests[0]]);
  expect(calls).toEqual([['pay', keyOf(3)]]);
  const run = await agent.respond('two-approvals', requests[0], approve);
  expect([run.status, calls.slice(1)]).toEqual(['done', [['pay', keyOf(2)]]]);
});

test('a doubt that format 1 left open keeps its id, and the retry has the same key', async () => {
  const { agent, requests, calls, before } = await reopened('in-doubt');
  expect(idsOf(await agent.resume('in-doubt'))).toEqual(requests);
  const run = await agent.respond('in-doubt', requests[0], { type: 'not-happened' });
  expect([run.status, calls]).toEqual(['done', before]);
});

test.each(['paused', 'crashed-mid-put'])('the idempotent call of the run %s is repeated under its key', async (id) => {
  const { agent, calls, before } = await reopened(id);
  expect([(await agent.resume(id)).status, calls]).toEqual(['done', before.slice(-1)]);
});

test('a write that format 1 crashed in is not repeated, but looked for under its key', async () => {
  const id = 'crashed-mid-write';
  const blind = await reopened(id);
  const { requests } = await blind.agent.resume(id);
  const [, key] = blind.before.at(-1);
  expect([requests, blind.calls]).toMatchObject([[{ kind: 'doubt', message: expect.stringContaining(key) }], []]);

  const { agent, calls } = await reopened(id, { reconciles: true });
  expect([(await agent.resume(id)).status, calls]).toEqual(['done', [['reconcile book', key]]]);
});

test('an abort that format 1 crashed in the middle of goes on undoing, and makes no undo twice', async () => {
  const { agent, calls, before } = await reopened('crashed-mid-undo');
  const run = await agent.resume('crashed-mid-undo');
  const [name, key] = before.at(-1);
  expect([name, calls]).toEqual(['undo put', [['undo book', key.replace(/-2(\D*)$/, '-1$1')]]]);
  expect(run).toMatchObject({ status: 'aborted', outstanding: [{ stepId: 'b', certain: false }] });
});

test.each(Object.keys(runs))('the run %s of format 1 replays, also after it has been carried on', async (id) => {
  const { agent, events, requests } = await reopened(id);
  expect((await replay(events, agent)).divergence?.message).toBeUndefined();
  await (id.includes('approval') ? agent.respond(id, requests[0], approve) : agent.resume(id));
  expect(await replay(agent.events(id), agent)).toEqual({ ok: true, result: await agent.get(id) });
});
