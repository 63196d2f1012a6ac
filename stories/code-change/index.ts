import { join } from 'node:path';
import { type Agent, createAgent } from 'planchart';
import { sqliteStore } from 'planchart/sqlite';
import { temporaryFolder } from '../folder.js';
import type { Story, StoryOptions } from '../story.js';
import { lend, runUntilKilled } from './crash.js';
import { codeChangePlanner } from './planner.js';
import { project } from './project.js';
import { codeTools } from './tools.js';

const goal = 'Rename fetchUser to getUser, note it in the changelog, and delete the legacy module';
const notice =
  'A small rule-based planner stands in for the model. Once approved, the plan runs in a second process, which is killed with SIGKILL during step six; this one then resumes it.';

export const codeChange = {
  summary:
    'Nine steps over four files: an approval, a crash at step six that resumes at six, and a surprise that replans',
  async open({ store: given }: StoryOptions = {}) {
    const { folder, remove } = await temporaryFolder(project);
    const file = join(folder, '.runs.db');
    const shared = sqliteStore(file);
    const store = given ?? shared;
    const survivor = createAgent({ planner: codeChangePlanner, tools: codeTools(folder), store });

    const respond: Agent['respond'] = async (id, requestId, response, options) => {
      const { steps } = await survivor.get(id);
      if (steps.length || response?.type === 'reject') return survivor.respond(id, requestId, response, options);
      const { length: seq } = await store.read(id);
      const crash = () => runUntilKilled({ folder, file, id, requestId, response });
      await (given ? lend(id, given, shared, crash) : crash());
      const events = await store.read(id, seq);
      if (!events.length) return survivor.respond(id, requestId, response, options);
      for (const event of events) options?.onEvent?.(event, id);
      return survivor.resume(id, options);
    };

    return {
      agent: { ...survivor, respond },
      goal,
      notice,
      folder,
      run: (options) => survivor.run(goal, options),
      close: () => shared.close().finally(remove),
    };
  },
} satisfies Story;
