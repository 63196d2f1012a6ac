// A process of its own that takes the response to the plan, carries the run on, and is killed in the middle of step six.
import { createAgent, PlanchartError, type RunResponse, type Tool } from 'planchart';
import { sqliteStore } from 'planchart/sqlite';
import { codeChangePlanner } from './planner.js';
import { codeTools } from './tools.js';

export interface CrashInput {
  folder: string;
  file: string;
  id: string;
  requestId: string;
  response: RunResponse;
}

const { folder, file, id, requestId, response }: CrashInput = JSON.parse(process.argv[2] ?? '');
const tools = codeTools(folder);
const appendLine: Tool<{ path: string; line: string }> = {
  ...tools.appendLine,
  // The worst moment: the line is in the file, and the journal does not say so.
  async execute(input, context) {
    await tools.appendLine.execute(input, context);
    process.kill(process.pid, 'SIGKILL');
  },
};

const store = sqliteStore(file);
const agent = createAgent({ planner: codeChangePlanner, tools: { ...tools, appendLine }, store });
await agent.respond(id, requestId, response).catch((error) => {
  // A response that is refused changes nothing, and the first process is told why when it tries the same.
  if (!(error instanceof PlanchartError)) throw error;
});
await store.close();
