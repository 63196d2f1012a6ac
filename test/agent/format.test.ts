import { copyFileSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { explain } from 'planchart';
import { sqliteStore } from 'planchart/sqlite';
import { expect, onTestFinished, test } from 'vitest';
import { tempFolder } from '../temp-folder.js';
import { agentWith, journalOf, spy } from './kit.js';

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
