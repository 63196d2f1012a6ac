export {
  type StartOptions,
  type TemporalAgent,
  temporalClient,
  type WaitOptions,
} from './client.js';
export type { TemporalOptions } from './options.js';
export { type TemporalWorker, type TemporalWorkerOptions, temporalWorker } from './worker.js';
