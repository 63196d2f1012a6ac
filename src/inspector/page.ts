import { readFile } from 'node:fs/promises';
import { createRequire } from 'node:module';
import { join } from 'node:path';

/** The prebuilt viewer: one HTML file. Found through the package's name, as this module may run from dist/ or from source. */
export function readPage(): Promise<string> {
  const manifest = createRequire(import.meta.url).resolve('planchart/package.json');
  return readFile(join(manifest, '../dist/inspector.html'), 'utf8');
}

/** JSON that cannot close the script element that holds it. */
export const scriptJson = (value: unknown): string => JSON.stringify(value).replaceAll('<', '\\u003c');
