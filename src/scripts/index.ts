// All of this folder, with the engine and the parser, is loaded when the first script is checked or run.
export { scriptProblems } from './check.js';
export { rehearseScript } from './rehearsal.js';
export { leavesNames } from './replay.js';
export { riskProblem } from './requests.js';
export { Runner } from './runner.js';
