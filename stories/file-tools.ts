import { mkdir, readdir, readFile, rename, rm, writeFile } from 'node:fs/promises';
import { join, relative, resolve, sep } from 'node:path';
import { defineTool, NoEffectError } from 'planchart';
import * as z from 'zod';

const path = z.string().describe('Relative to the project folder');

async function textOf(file: string): Promise<string | undefined> {
  try {
    return await readFile(file, 'utf8');
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === 'ENOENT') return undefined;
    throw error;
  }
}

/** Tools that read and change the files of one folder, and no others. */
export function fileTools(folder: string) {
  const backups = join(folder, '.backups');

  function inside(path: string): string {
    const file = resolve(folder, path);
    if (!file.startsWith(folder + sep)) throw new NoEffectError(`${path} is outside the project folder.`);
    return file;
  }

  async function read(path: string): Promise<string> {
    const text = await textOf(inside(path));
    if (text === undefined) throw new NoEffectError(`There is no file ${path}.`);
    return text;
  }

  /** By way of a rename, so that a crash leaves the old text or the new, and never half of one. */
  async function replace(file: string, text: string): Promise<void> {
    const draft = join(backups, crypto.randomUUID());
    await writeFile(draft, text);
    await rename(draft, file);
  }

  /** A write that first keeps the old text under the step's key: both `reconcile` and `undo` work from that copy. */
  function changing<Input extends { path: string }>(change: (text: string, input: Input) => string | undefined) {
    return {
      effect: 'write' as const,
      // A local file cannot change after the process that wrote it has gone.
      settleMs: 0,
      async execute(input: Input, { key }: { key: string }) {
        const before = await read(input.path);
        const after = change(before, input);
        await mkdir(backups, { recursive: true });
        await replace(join(backups, key), before);
        await (after === undefined ? rm(inside(input.path)) : replace(inside(input.path), after));
        return { path: input.path, backup: key };
      },
      async reconcile({ path }: Input, { key }: { key: string }) {
        const before = await textOf(join(backups, key));
        if (before === undefined || before === (await textOf(inside(path)))) return { happened: false as const };
        return { happened: true as const, output: { path, backup: key } };
      },
      undo: ({ path, backup }: { path: string; backup: string }) => rename(join(backups, backup), inside(path)),
    };
  }

  return {
    readFile: defineTool({
      description: 'Read a file',
      input: z.object({ path }),
      effect: 'read',
      execute: ({ path }) => read(path),
    }),
    searchFiles: defineTool({
      description: 'List the files that hold a text',
      input: z.object({ text: z.string().min(1) }),
      effect: 'read',
      async execute({ text }) {
        const found: string[] = [];
        for (const entry of await readdir(folder, { recursive: true, withFileTypes: true })) {
          const path = relative(folder, join(entry.parentPath, entry.name)).replaceAll(sep, '/');
          if (entry.isFile() && !path.startsWith('.') && (await read(path)).includes(text)) found.push(path);
        }
        return found.sort();
      },
    }),
    editFile: defineTool({
      description: 'Replace a text wherever it stands in a file',
      input: z.object({ path, find: z.string().min(1), replace: z.string() }),
      ...changing((text, { path, find, replace }: { path: string; find: string; replace: string }) => {
        if (!text.includes(find)) throw new NoEffectError(`${path} does not hold ${JSON.stringify(find)}.`);
        return text.replaceAll(find, () => replace);
      }),
    }),
    appendLine: defineTool({
      description: 'Add a line to the end of a file',
      input: z.object({ path, line: z.string() }),
      ...changing((text, { line }: { path: string; line: string }) => `${text}${line}\n`),
    }),
    deleteFile: defineTool({
      description: 'Delete a file',
      input: z.object({ path }),
      risk: 'high',
      ...changing(() => undefined),
    }),
  };
}
