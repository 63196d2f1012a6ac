export { type AgentPath, type AgentPathsOptions, agentPaths } from './proof/paths.js';
export type { PathStep, PlayOptions } from './proof/play.js';
export { scriptedPlanner } from './scripted-planner.js';
export { describeStore, type TestRunner } from './store-contract.js';
