import type { RunState } from '../../machines/run/state.js';
import { type LoadedAgent, loadAgent } from './agent.js';
import type { AgentFlags } from './flags.js';
import { misuse } from './lifetime.js';
import { recall } from './remembered.js';

export interface ReopenFlags extends AgentFlags {
  trust?: boolean;
}

/** How many agents are working in the current folder, of which a process has only one. */
let working = 0;

/** Loads the agent that a run remembers, in the run's own folder. One that only `aborts` it needs no model or key. */
export async function reopen(run: RunState, given: ReopenFlags, { aborts = false } = {}): Promise<LoadedAgent> {
  const { id } = run.about;
  const { flags, folder } = recall(run, given);
  if (working && folder !== process.cwd()) {
    throw misuse(`Run "${id}" works in ${folder}, and a run of another folder is in progress. Try again after it.`);
  }
  process.chdir(folder);
  working++;
  const { mcp, config, undoOnAbort } = flags;
  const loaded = await loadAgent(aborts ? { mcp, config, undoOnAbort } : flags).catch((error) => {
    working--;
    throw error;
  });
  const close = () => loaded.close().finally(() => working--);
  if (loaded.canPlan || aborts || run.abort || !run.usage.modelCalls) return { ...loaded, close };
  // It would have to stop at its next question to the planner.
  await close();
  throw misuse(`Run "${id}" needs its planner. Give --model, or a --config that has one.`);
}
