import { once } from 'node:events';
import { loadWorkerSdk } from '../../temporal/peers.js';
import { temporalWorker } from '../../temporal/worker.js';
import { loadAgent } from '../agent.js';
import { openStore } from '../database.js';
import type { AgentFlags, StoreFlags } from '../flags.js';
import { closeAtExit, interruption, misuse, unlessInterrupted } from '../lifetime.js';
import { note } from '../output.js';
import { absolute } from '../remembered.js';

interface WorkerFlags extends AgentFlags, StoreFlags {
  address?: string;
  namespace?: string;
  taskQueue?: string;
  tls?: boolean;
  maxRuns?: number;
  /** In ms. */
  grace?: number;
}

async function start(flags: WorkerFlags) {
  const { address, namespace, taskQueue, tls, maxRuns, grace: graceMs } = flags;
  const [{ DefaultLogger, Runtime }] = await loadWorkerSdk();
  const logger = new DefaultLogger('WARN', ({ message, meta }) => {
    note([meta?.workflowId, message, meta?.error?.message ?? meta?.error].filter(Boolean).join(': '));
  });
  // Signals are this command's to handle, and nothing reaches the terminal but through `note`.
  Runtime.install({ logger, shutdownSignals: [], telemetryOptions: { logging: { forward: {} } } });
  const loaded = closeAtExit(await loadAgent(absolute(flags)));
  const agent = loaded.on(await openStore(flags, { create: true }));
  if (!loaded.canPlan) note('There is no model or planner, so only runs that come with a plan can be done.');
  const apiKey = process.env.TEMPORAL_API_KEY || undefined;
  return temporalWorker({ agent, address, namespace, taskQueue, apiKey, tls, maxRuns, graceMs });
}

export async function worker(flags: WorkerFlags): Promise<void> {
  // The usual default, a file in this folder, would hold none of the runs that clients start.
  if (!flags.db) throw misuse('A worker needs the store that its clients use. Give --db, or set PLANCHART_DB.');
  if (!flags.config && !flags.mcp) throw misuse("A worker needs the agent's tools. Give --config or --mcp.");
  const signal = interruption('Handing over.');
  const told = once(signal, 'abort');
  const { stopped, stop } = await unlessInterrupted(signal, start(flags));
  note('Taking runs from Temporal. Press Ctrl-C to hand them over and stop.');
  await Promise.race([stopped, told.then(stop)]);
}
