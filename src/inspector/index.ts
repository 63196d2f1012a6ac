export { exportRun } from './export.js';
export { type Inspector, type InspectorOptions, serveInspector } from './serve.js';
export { type StatelyInspector, type StatelyOptions, statelyInspector } from './stately.js';
