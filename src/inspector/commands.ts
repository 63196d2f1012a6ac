import { setMaxListeners } from 'node:events';
import { isObject } from '../../machines/json.js';
import type { Agent, DriveOptions } from '../agent/agent.js';
import { warn } from '../agent/listeners.js';
import { invalid } from '../option-rules.js';
import { failureOf } from '../tools/faults.js';
import type { Command } from './protocol.js';

/** Finds or builds the agent that can drive a run. `close` is called when that drive is over. */
export type AgentFor = (runId: string) => Promise<{ agent: Agent; close?(): unknown } | undefined>;

const isCommand = (value: unknown): value is Command =>
  isObject(value) && ['respond', 'resume', 'cancel'].includes(String(value.type));

/** Carries out what the page asks for, and keeps driving each run after the page has had its reply. */
export function commander(agentFor: AgentFor | undefined) {
  const closing = new AbortController();
  setMaxListeners(0, closing.signal);
  const drives = new Set<Promise<unknown>>();

  async function drive(runId: string, command: Command, options: DriveOptions): Promise<void> {
    const found = await agentFor?.(runId);
    if (!found) {
      const wayOut = 'Answer it from the program that started it, or start the inspector with its agent.';
      throw invalid(`Run ${JSON.stringify(runId)}`, `the inspector has no agent for it. ${wayOut}`);
    }
    try {
      if (command.type === 'respond') await found.agent.respond(runId, command.requestId, command.response, options);
      else await found.agent[command.type](runId, options);
    } finally {
      await found.close?.();
    }
  }

  return {
    /** Resolves once the journal holds the command, and rejects if it is refused. */
    carryOut: (runId: string, command: unknown) =>
      new Promise<void>((resolve, reject) => {
        if (!isCommand(command)) throw invalid('The command', 'it must be JSON, of type respond, resume or cancel.');
        let isTaken = false;
        const onEvent = () => {
          isTaken = true;
          resolve();
        };
        const driving = drive(runId, command, { signal: closing.signal, onEvent })
          .then(resolve, (error) => (isTaken ? warn(failureOf(error).message) : reject(error)))
          .finally(() => drives.delete(driving));
        drives.add(driving);
      }),
    /** Pauses the runs that are being driven. */
    async close(): Promise<void> {
      closing.abort();
      await Promise.all(drives);
    },
  };
}
