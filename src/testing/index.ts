export { type AgentPath, type AgentPathsOptions, agentPaths } from './proof/paths.js';
export type { PathStep, PlayOptions } from './proof/play.js';
export {
  type Counterexample,
  checkRecovery,
  type RecoveryOptions,
  type RecoveryReport,
  type RecoverySetup,
} from './recovery/check.js';
export type { Divergence } from './replay/divergence.js';
export { type ReplayReport, replay } from './replay/replay.js';
export { scriptedPlanner } from './scripted-planner.js';
export { type SimulatedClock, simulatedClock } from './simulated-clock.js';
export { describeStore, type TestRunner } from './store-contract.js';
