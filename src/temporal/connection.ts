// The client's side of Temporal: it signals a run's workflow, starting one if there is none, and asks how it fares.

import { setTimeout as sleep } from 'node:timers/promises';
import type { WorkflowHandle } from '@temporalio/client';
import { type ErrorCode, PlanchartError } from '../../machines/errors.js';
import type { resolveTemporal } from './options.js';
import { loadClientSdk } from './peers.js';
import type { Signal } from './protocol.js';
import type { RunWorkflow } from './watch.js';
import type { planchartRun } from './workflow.js';

/** A run's lease is held meanwhile, so a server that does not answer is not waited for long. */
const callMs = 10_000;

interface Workflows {
  signal(runId: string, signal: Signal): Promise<RunWorkflow>;
  /** Only looks. */
  find(runId: string): RunWorkflow;
  close(): Promise<void>;
}

export async function connect(options: ReturnType<typeof resolveTemporal>): Promise<Workflows> {
  const { namespace, taskQueue, connectionOptions, reach } = options;
  const sdk = await loadClientSdk();
  const connection = await reach(sdk.Connection.connect(connectionOptions));
  const client = new sdk.Client({ connection, namespace });
  const promptly = <T>(call: () => Promise<T>) => client.withDeadline(Date.now() + callMs, call);

  /** The error that a worker met, as it would have been in process. A workflow that was terminated has none. */
  function errorOf({ cause }: Error, runId: string): Error | undefined {
    if (cause instanceof sdk.TerminatedFailure) return undefined;
    const failure = cause instanceof sdk.ActivityFailure ? cause.cause : cause;
    if (failure instanceof sdk.ApplicationFailure && failure.details?.[0] === 'PlanchartError') {
      return new PlanchartError(failure.type as ErrorCode, failure.message, { runId });
    }
    const message = `The workflow of run "${runId}" failed: ${(failure as Error)?.message}. Resume the run to start another.`;
    return new PlanchartError('temporal-failed', message, { cause, runId });
  }

  async function closing(handle: { result(): Promise<unknown> }, runId: string, abort: AbortSignal) {
    while (!abort.aborted) {
      try {
        await client.withAbortSignal(abort, () => handle.result());
        return {};
      } catch (error) {
        if (error instanceof sdk.WorkflowFailedError) return { error: errorOf(error, runId) };
        if (error instanceof sdk.WorkflowNotFoundError) return {};
      }
      // Temporal cannot be asked just now. The store still tells how the run goes.
      await sleep(1000, undefined, { ref: false });
    }
    return undefined;
  }

  const workflowId = (runId: string) => `${taskQueue}/${runId}`;
  const viewOf = (handle: WorkflowHandle, runId: string): RunWorkflow => ({
    closed: (abort) => closing(handle, runId, abort),
    isBusy: () =>
      promptly(() => handle.describe()).then(
        ({ raw }) => Boolean(raw.pendingWorkflowTask || raw.pendingActivities?.length),
        () => false,
      ),
  });

  return {
    async signal(runId, signal) {
      const start = { workflowId: workflowId(runId), taskQueue, workflowTaskTimeout: '5 seconds' } as const;
      const handle = await reach(
        promptly(() =>
          client.workflow.signalWithStart<typeof planchartRun, []>('planchartRun', { ...start, args: [runId], signal }),
        ),
      );
      return viewOf(handle, runId);
    },
    find: (runId) => viewOf(client.workflow.getHandle(workflowId(runId)), runId),
    close: () => connection.close(),
  };
}
