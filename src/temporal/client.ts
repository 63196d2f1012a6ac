import type { StartInput } from '../../machines/context.js';
import type { RunEvent, RunResponse } from '../../machines/run/events.js';
import { fold } from '../../machines/run/fold.js';
import { type RunResult, resultOf } from '../../machines/run/result.js';
import { hasEnded, type RunState } from '../../machines/run/state.js';
import { type Agent, setups } from '../agent/agent.js';
import { checkId } from '../agent/ids.js';
import { harmless } from '../agent/listeners.js';
import { aBoolean, aFunction, aSignal, checkedLater, checkOptions, invalid } from '../option-rules.js';
import { connect } from './connection.js';
import { resolveTemporal, type TemporalOptions } from './options.js';
import { type Submission, submitRun } from './submit.js';
import { type RunWorkflow, type Watch, watch } from './watch.js';

export interface WaitOptions {
  /** False resolves as soon as the store and Temporal have the call, with the run as it stands. Default: true. */
  wait?: boolean;
  /** Ends the wait, with the run as it stands. The run itself goes on. */
  signal?: AbortSignal;
  /** Hears each event of this run while the call waits. */
  onEvent?(event: RunEvent, runId: string): unknown;
}

export type StartOptions = WaitOptions & Omit<StartInput, 'goal'>;

/** An agent whose runs are executed by workers. Its calls resolve, and reject, as the agent's own do. */
export interface TemporalAgent extends Pick<Agent, 'get' | 'list' | 'events'> {
  run(goal: string, options?: StartOptions): Promise<RunResult>;
  resume(id: string, options?: WaitOptions): Promise<RunResult>;
  respond(id: string, requestId: string, response: RunResponse, options?: WaitOptions): Promise<RunResult>;
  cancel(id: string, options?: WaitOptions): Promise<RunResult>;
  /** Ends every wait, and disconnects from Temporal. It does not close the agent's store. */
  close(): Promise<void>;
}

const waitRules = { wait: aBoolean, signal: aSignal, onEvent: aFunction };
const startRules = {
  id: checkedLater,
  plan: checkedLater,
  meta: checkedLater,
  thread: checkedLater,
  attachments: checkedLater,
  ...waitRules,
};

/** Connects to Temporal. The agent checks goals and responses and reads runs; here it calls no tool and no model. */
export async function temporalClient(options: TemporalOptions): Promise<TemporalAgent> {
  const resolved = resolveTemporal('temporalClient', options);
  const { agent } = resolved;
  const { store, machine } = agent;
  const setup = setups.get(machine);
  if (!setup) throw invalid('temporalClient', '"agent" must come from createAgent, in this same copy of planchart.');
  const workflows = await connect(resolved);
  const waits = new Map<AbortController, Promise<unknown>>();
  let isClosed = false;

  async function outcome(run: RunState, workflow: RunWorkflow, rests: Watch['rests'], given: WaitOptions) {
    const ending = new AbortController();
    const end = () => ending.abort();
    if (given.wait === false || given.signal?.aborted || isClosed) end();
    given.signal?.addEventListener('abort', end);
    const onEvent = given.onEvent && harmless('onEvent', given.onEvent);
    const result = watch(store, run, workflow, { rests, onEvent, signal: ending.signal });
    waits.set(ending, result);
    return result.finally(() => {
      waits.delete(ending);
      given.signal?.removeEventListener('abort', end);
    });
  }

  const submit = async (target: Submission['target'], answer: Submission['answer'], given: WaitOptions) => {
    let workflow: RunWorkflow | undefined;
    const announce = async (id: string) => {
      workflow = await workflows.signal(id, 'resume');
    };
    const run = await submitRun(setup, machine, { target, answer, onEvent: given.onEvent, announce });
    return workflow ? outcome(run, workflow, setup.onRequest ? 'idle' : 'waiting', given) : resultOf(run);
  };

  return {
    async run(goal, given = {}) {
      checkOptions('client.run', given, startRules);
      return submit(
        {
          goal,
          id: given.id,
          plan: given.plan,
          meta: given.meta,
          thread: given.thread,
          attachments: given.attachments,
        },
        undefined,
        given,
      );
    },
    async resume(id, given = {}) {
      checkOptions('client.resume', given, waitRules);
      return submit({ resume: id }, undefined, given);
    },
    async respond(id, requestId, response, given = {}) {
      checkOptions('client.respond', given, waitRules);
      return submit({ resume: id }, { requestId, response }, given);
    },
    async cancel(id, given = {}) {
      checkOptions('client.cancel', given, waitRules);
      checkId(id);
      const run = fold(await store.read(id));
      // There is nothing for a worker to do: the agent returns the result of the one, and refuses the other.
      if (hasEnded(run) || run.about.parent !== undefined) return agent.cancel(id);
      const workflow = await workflows.signal(id, 'cancel');
      // The workflow would set the flag too, but only once a worker has room.
      await store.requestCancel(id);
      return outcome(run, workflow, 'never', given);
    },
    get: agent.get,
    list: agent.list,
    events: agent.events,
    async close() {
      isClosed = true;
      for (const ending of waits.keys()) ending.abort();
      await Promise.allSettled(waits.values());
      await workflows.close();
    },
  };
}
