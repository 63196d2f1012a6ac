import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';

/** Opens a story with no API key, whatever the shell holds, and closes it when the test ends. */
export async function opened(story, options = {}) {
  const open = await story.open({ env: {}, ...options });
  onTestFinished(() => open.close());
  return open;
}

/** Runs a story, approving all that it asks for, and having its effects undone if it halts. */
export async function approved(story, options = {}) {
  const asked = [];
  let run = await story.run(options);
  while (run.status === 'waiting') {
    asked.push(run.requests[0]);
    const type = run.requests[0].kind === 'halted' ? 'undo' : 'approve';
    run = await story.agent.respond(run.id, run.requests[0].id, { type }, options);
  }
  return { run, asked };
}

export const textIn = ({ folder }, path) => readFileSync(join(folder, path), 'utf8');
export const put = ({ folder }, path, text) => writeFileSync(join(folder, path), text);
