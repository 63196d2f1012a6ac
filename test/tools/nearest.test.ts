import { expect, test } from 'vitest';
import { nearest } from '../../src/tools/nearest.js';

const names = ['dryRun', 'currency', 'amount', 'id', 'to', 'maxRetryCount', 'maxRetryCounts'];

test.each([
  ['dry_run', 'dryRun'],
  ['curency', 'currency'],
  ['amuont', 'amount'],
  ['ID', 'id'],
  ['max_retry_cont', 'maxRetryCount'],
  ['account', undefined],
  ['ip', undefined],
  ['', undefined],
])('the name nearest to "%s" is %s', (name, found) => expect(nearest(name, names)).toBe(found));
