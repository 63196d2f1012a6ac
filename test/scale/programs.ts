import { execFileSync } from 'node:child_process';
import { existsSync, readdirSync } from 'node:fs';
import { delimiter, join, resolve } from 'node:path';

const installed = resolve(import.meta.dirname, '../../.cache/programs');
const debian = '/usr/lib/postgresql';

function provide(program: string, condaPackage: string, usualFolders: string[] = []) {
  const has = (folder: string) => existsSync(join(folder, program));
  if (process.env.PATH?.split(delimiter).some(has)) return;
  const prefix = join(installed, condaPackage);
  const folder = usualFolders.find(has) ?? join(prefix, 'bin');
  try {
    const args = ['create', '-q', '-y', '-p', prefix, '--override-channels', '-c', 'conda-forge', condaPackage];
    if (!has(folder)) execFileSync('micromamba', args, { stdio: ['ignore', 'ignore', 'inherit'] });
  } catch (cause) {
    throw new Error(`${program} is not on the PATH, and micromamba could not install ${condaPackage}.`, { cause });
  }
  process.env.PATH += delimiter + folder;
}

/** Puts PostgreSQL and Temporal on the PATH, installing from conda-forge whichever this machine lacks. */
export default function providePrograms() {
  const versions = existsSync(debian) ? readdirSync(debian) : [];
  provide(
    'initdb',
    'postgresql',
    versions.map((version) => join(debian, version, 'bin')),
  );
  provide('temporal', 'temporalio-cli');
}
