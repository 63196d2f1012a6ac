import { createAgent, defineTool } from 'planchart';
import * as z from 'zod';
import { fileTools } from '../file-tools.js';
import { temporaryFolder } from '../folder.js';
import { failureOfScript } from '../script.js';
import type { Story, StoryOptions } from '../story.js';
import { flakyTestPlanner, type TestReport } from './planner.js';
import { project } from './project.js';

const goal = 'Find out why the test fails only sometimes, and fix it';
const notice = 'A small rule-based planner stands in for the model, and picks each step from the last observation.';
const seeds = [1, 2, 3, 4];

const runTests = (folder: string) =>
  defineTool({
    description: 'Run the test several times, each with another seed',
    input: z.object({}),
    effect: 'read',
    async execute(_input, { signal }): Promise<TestReport> {
      const file = 'test/notes.test.js';
      const failures: TestReport['failures'] = [];
      for (const seed of seeds) {
        const printed = await failureOfScript(folder, file, signal, { SEED: String(seed) });
        if (printed !== undefined)
          failures.push({ seed, file, message: /Error.*?: (.+)/.exec(printed)?.[1] ?? printed });
      }
      return { runs: seeds.length, failures };
    },
  });

export const flakyTest = {
  summary: 'Incremental planning: reading a flaky test reveals the cause, and the next step follows it',
  async open({ store }: StoryOptions = {}) {
    const { folder, remove } = await temporaryFolder(project);
    const { readFile, editFile } = fileTools(folder);
    const tools = { readFile, editFile, runTests: runTests(folder) };
    const agent = createAgent({ mode: 'incremental', planner: flakyTestPlanner, tools, store });
    return { agent, goal, notice, folder, run: (options) => agent.run(goal, options), close: remove };
  },
} satisfies Story;
