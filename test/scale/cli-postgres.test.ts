import { expect, onTestFinished, test } from 'vitest';
import { step } from '../agent/kit.js';
import { offered, workspace } from '../cli/kit.js';
import { startPostgres } from './postgres-server.js';

test('the command keeps runs in PostgreSQL, and never prints or stores its password', async () => {
  const { url, stop } = await startPostgres();
  onTestFinished(stop);
  const { password } = new URL(url);
  const { start, planned, calls } = workspace();
  async function cli(code, args, env?) {
    const ended = await start(args, { env }).ended;
    expect(ended.code, ended.stderr).toBe(code);
    expect(ended.stdout + ended.stderr).not.toContain(password);
    return ended;
  }

  expect((await cli(2, ['list', '--db', url])).stderr).toContain('no journal');
  const { stderr } = await cli(3, [...planned(step('a', 'pay')), '--db', url]);
  await cli(0, ['show', 'r', '--db', `${url.replace(`:${password}`, '')}?password=${password}`]);
  await cli(2, ['list', '--db', url.replace(password, `${password}x`)]);
  await cli(2, ['list', '--db', url.replace(password, `a/b#${password}`)]);
  await cli(0, offered(stderr, 'approve'), { PGPASSWORD: password });
  expect(calls()).toEqual(['pay {}']);
  await cli(0, ['show', 'r', '--events'], { PLANCHART_DB: url });
  await cli(0, ['export', 'r', '--out', 'r.html', '--db', url]);
  expect((await cli(0, ['delete', 'r', '--db', url])).stdout).toBe('Deleted 1 run.\n');
});
