import { scripted } from '../script.mjs';

export const title = 'The inspector';
export const method = `Real Chromium opens the inspector over SQLite. Times are medians, to the first painted frame that
shows the result. Watching is timed at its worst: instant write tools, and the server in the run's own process.`;

export const measure = (options) => scripted('inspector.mjs', ['chromium'], options);
