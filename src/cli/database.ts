import { existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import type { Store } from '../stores/store.js';
import type { StoreFlags } from './flags.js';
import { closeAtExit, misuse, startedIn } from './lifetime.js';
import { shellWord } from './output.js';

const folder = '.planchart';
const fileOf = (db = join(folder, 'runs.db')) => resolve(startedIn, db);

const isPostgres = (db = '') => /^postgres(ql)?:\/\//.test(db);

/** No run was ever made in this folder, and no other place is named. */
export const isUnused = ({ db }: StoreFlags): boolean => db === undefined && !existsSync(fileOf());

function keepOutOfGit(directory: string): void {
  const file = join(directory, '.gitignore');
  try {
    mkdirSync(directory, { recursive: true, mode: 0o700 });
    if (!existsSync(file)) writeFileSync(file, '*\n');
  } catch (error) {
    throw misuse(`Cannot keep runs in ${directory}: ${(error as Error).message}. Name another place with --db.`);
  }
}

/** The store that `--db` names, closed at exit. Only `create` makes a file or a table that is not there. */
export async function openStore({ db }: StoreFlags, { create = false } = {}): Promise<Store> {
  if (db && isPostgres(db)) return closeAtExit((await import('../stores/postgres.js')).postgresStore(db, { create }));
  if (db && /:\/\/|^:memory:$|password=/i.test(db))
    throw misuse('--db takes the path of a file, or a postgres:// URL.');
  const file = fileOf(db);
  if (!create && isUnused({ db })) {
    throw misuse(`There are no runs in ${file}. Go to the folder where the run was started, or give --db.`);
  }
  if (create && basename(dirname(file)) === folder) keepOutOfGit(dirname(file));
  return closeAtExit((await import('../stores/sqlite.js')).sqliteStore(file, { create }));
}

const withoutPassword = (url: string): string =>
  url
    .replace(/^([^/]*\/\/[^:/]*):[^/]*@/, '$1@')
    .replace(/(?<=[?&])\w*password=[^&]*&?/gi, '')
    .replace(/[?&]$/, '');

/** A command on the same store, ready to paste. It holds no password: PostgreSQL's is then read from `PGPASSWORD`. */
export function commandLine({ db }: StoreFlags, ...words: string[]): string {
  const isImplied = db === undefined || db === process.env.PLANCHART_DB;
  const place = isImplied ? [] : ['--db', isPostgres(db) ? withoutPassword(db) : fileOf(db)];
  return ['planchart', ...words, ...place].map(shellWord).join(' ');
}
