import { mkdtempSync, realpathSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';

/** An empty folder, removed when the test ends or by the hook that is given. Hooks that are added later run first. */
export function tempFolder(hook: (remove: () => void) => void = onTestFinished) {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), 'planchart-')));
  hook(() => rmSync(folder, { recursive: true, force: true, maxRetries: 3 }));
  return folder;
}
