export { scriptedPlanner } from './scripted-planner.js';
