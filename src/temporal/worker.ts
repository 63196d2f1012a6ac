import { createRequire } from 'node:module';
import { longestDelayMs } from '../../machines/limits.js';
import { anAmount, wholeNumber } from '../option-rules.js';
import { activities } from './activities.js';
import { resolveTemporal, type TemporalOptions } from './options.js';
import { loadWorkerSdk } from './peers.js';

export interface TemporalWorkerOptions extends TemporalOptions {
  /** How many runs this worker executes at once. Waiting runs do not count. Default: 100. */
  maxRuns?: number;
  /** How long a worker that is stopping lets calls in flight finish before it signals them. Default: 5,000 ms. */
  graceMs?: number;
}

export interface TemporalWorker {
  /** Resolves when the worker has stopped and let go of its runs. Rejects if it breaks down. */
  readonly stopped: Promise<void>;
  /** Pauses this worker's runs, for others to take up at once. SIGINT and SIGTERM do the same. */
  stop(): Promise<void>;
}

const rules = { maxRuns: wholeNumber(1), graceMs: anAmount };

/** Starts a worker that executes the agent's runs as Temporal hands them out. It does not close the agent's store. */
export async function temporalWorker(options: TemporalWorkerOptions): Promise<TemporalWorker> {
  const { agent, namespace, taskQueue, connectionOptions, reach } = resolveTemporal('temporalWorker', options, rules);
  const { maxRuns = 100, graceMs = 5000 } = options;
  const [{ NativeConnection, Worker }, sdk] = await loadWorkerSdk();
  // A worker that cannot use its store would take runs only to hand them back.
  await agent.list({ limit: 1 });

  const isStopping = (): boolean => worker.getState() !== 'RUNNING';
  const connection = await reach(NativeConnection.connect(connectionOptions));
  const worker = await reach(
    Worker.create({
      connection,
      namespace,
      taskQueue,
      workflowsPath: createRequire(import.meta.url).resolve('planchart/temporal-workflow'),
      activities: activities(sdk, { agent, graceMs: Math.min(graceMs, longestDelayMs), isStopping }),
      maxConcurrentActivityTaskExecutions: maxRuns,
      // The default sends one at four fifths of the timeout, which a busy worker would miss.
      maxHeartbeatThrottleInterval: '2 seconds',
      // A cached workflow is tied to its worker, and stalls when that dies. These are short, and cheap to replay.
      maxCachedWorkflows: 0,
      // Each poll that a frozen worker leaves open swallows a task until it times out.
      maxConcurrentActivityTaskPolls: 1,
      maxConcurrentWorkflowTaskPolls: 2,
    }),
  ).catch(async (error) => {
    await connection.close();
    throw error;
  });

  const stopped = reach(worker.run()).finally(() => connection.close());
  return {
    stopped,
    stop() {
      if (!isStopping()) worker.shutdown();
      return stopped;
    },
  };
}
