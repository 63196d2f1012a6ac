import { join } from 'node:path';
import Libsql from 'libsql';
import { onTestFinished } from 'vitest';
import { sqliteStore } from '../../src/stores/sqlite.js';
import { tempFolder } from '../temp-folder.js';

/** A file that is not there yet, in a folder that goes when the test ends. */
export function sqlitePlace(name = 'runs.db') {
  const target = join(tempFolder(), name);
  return {
    target,
    options: {},
    open(options = {}) {
      const store = sqliteStore(target, options);
      onTestFinished(() => store.close());
      return store;
    },
    sql(statements) {
      const db = new Libsql(target, { timeout: 5000 });
      db.exec(statements);
      db.close();
    },
  };
}
