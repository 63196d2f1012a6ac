export { scriptedPlanner } from './scripted-planner.js';
export { describeStore, type TestRunner } from './store-contract.js';
