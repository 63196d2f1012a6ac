import { agentTool, createAgent } from 'planchart';
import { fileTools } from '../file-tools.js';
import { temporaryFolder } from '../folder.js';
import type { Story, StoryOptions } from '../story.js';
import { library } from './library.js';
import { innerPlanner, observer, outerPlanner } from './roles.js';

const goal = 'Which of Alto, Borealis and Cirrus has the cheapest storage in 2026?';
const notice = 'Small rule-based functions stand in for the planner, the observer and the inner agent.';

export const research = {
  summary: 'Parallel reads, an observer that objects to a stale source, and an inner agent that digs up the right one',
  async open({ store }: StoryOptions = {}) {
    const { folder, remove } = await temporaryFolder(library);
    const { readFile, searchFiles } = fileTools(folder);
    const investigate = agentTool(createAgent({ planner: innerPlanner, tools: { readFile, searchFiles } }));
    const agent = createAgent({ planner: outerPlanner, observer, tools: { readFile, investigate }, store });
    return { agent, goal, notice, folder, run: (options) => agent.run(goal, options), close: remove };
  },
} satisfies Story;
