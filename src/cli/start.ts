// What the commands that start a run have in common.
import { fold } from '../../machines/run/fold.js';
import type { RunState } from '../../machines/run/state.js';
import type { Store } from '../stores/store.js';
import { type LoadedAgent, loadAgent } from './agent.js';
import { isUnused, openStore } from './database.js';
import type { RunningFlags } from './flags.js';
import { closeAtExit, startedIn, unlessInterrupted } from './lifetime.js';
import { absolute, type Recalled, recall } from './remembered.js';
import type { ReopenFlags } from './reopen.js';

export interface StartFlags extends ReopenFlags, RunningFlags {
  thread?: string;
  attach?: string[];
}

export const newId = (): string => crypto.randomUUID().slice(-12);

async function lastTurn(store: Store, thread: string): Promise<RunState | undefined> {
  const [latest] = await store.list({ thread, limit: 1 });
  return latest && fold(await store.read(latest.id));
}

/** Flags that name tools stand alone. Others are laid over those of the thread's last turn. */
export async function startingPoint(flags: StartFlags): Promise<Recalled> {
  const { thread, mcp, config } = flags;
  const mayRecall = thread !== undefined && !mcp && !config && !isUnused(flags);
  const last = mayRecall && (await lastTurn(await openStore(flags, { create: true }), thread));
  return last ? recall(last, flags) : { flags: absolute(flags), folder: startedIn };
}

/** Loads the agent in its folder, and has it closed at exit. */
export async function loadToStart(
  { flags, folder }: Recalled,
  signal: AbortSignal,
  mustPlan: boolean,
): Promise<LoadedAgent> {
  process.chdir(folder);
  return closeAtExit(await unlessInterrupted(signal, loadAgent(flags, { mustPlan })));
}
