import { spawnSync } from 'node:child_process';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Plan } from '../../machines/plan/plan.js';
import { misuse } from './lifetime.js';
import { safeJson } from './output.js';
import { readPlan } from './plan-file.js';

/** The command of the person's editor, which may have arguments, as in `code --wait`. */
export const editorCommand = (): string | undefined => process.env.VISUAL || process.env.EDITOR;

/** The plan as the person leaves it in their editor. Throws if it is unchanged, as quitting an editor is no approval. */
export function editedPlan(plan: Plan): Plan {
  const command = editorCommand();
  if (!command) throw misuse('No editor is set. Name one in EDITOR, or give an edited file with --plan.');
  const folder = mkdtempSync(join(tmpdir(), 'planchart-'));
  try {
    const file = join(folder, plan.script === undefined ? 'plan.json' : 'plan.js');
    writeFileSync(file, plan.script ?? safeJson(plan, 2));
    const before = JSON.stringify(readPlan(file));
    // Standard output is kept for the result.
    const { status } = spawnSync(`${command} "${file}"`, { shell: true, stdio: ['inherit', 2, 2] });
    if (status !== 0) throw misuse(`The editor (${command}) failed, so nothing was approved.`);
    const edited = readPlan(file);
    if (JSON.stringify(edited) === before) throw misuse('The plan was not changed, so nothing was approved.');
    return edited;
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}
