import { readdirSync, readFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { bundleWorkflowCode, DefaultLogger, Runtime, Worker } from '@temporalio/worker';
import { beforeAll, expect, test } from 'vitest';

const folder = resolve(import.meta.dirname, 'fixtures/histories');
const workflowsPath = resolve(import.meta.dirname, '../../dist/temporal-workflow.js');
const textOf = (name) => readFileSync(resolve(folder, name), 'utf8');

let workflowBundle: { code: string };
beforeAll(async () => {
  const logger = new DefaultLogger('ERROR');
  Runtime.install({ logger, telemetryOptions: { logging: { filter: { core: 'ERROR', other: 'ERROR' } } } });
  workflowBundle = await bundleWorkflowCode({ workflowsPath, logger });
}, 180_000);

test.each(readdirSync(folder))('the history %s replays', async (name) => {
  await expect(Worker.runReplayHistory({ workflowBundle }, JSON.parse(textOf(name)))).resolves.toBeUndefined();
});

test('a history that the workflow could not have made does not replay', async () => {
  const other = JSON.parse(textOf('0.1.0-approved.json').replaceAll('"drive"', '"steer"'));
  await expect(Worker.runReplayHistory({ workflowBundle }, other)).rejects.toThrow(/nondeterminism/i);
});

test('the built workflow imports only Temporal, so no change to the chart can reach it', () => {
  expect(readFileSync(workflowsPath, 'utf8').match(/(?<=\b(from|import) ?\(?")[^"]+/g)).toEqual([
    '@temporalio/workflow',
  ]);
});
