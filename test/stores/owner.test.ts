import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { expect, onTestFinished, test, vi } from 'vitest';
import { dropToken, newToken, standing } from '../../src/stores/sql/owner.js';

const [host, boot, namespace, pid, started] = newToken().split(' ');
/** The token of another process that differs from this one only as given. */
const token = (changes) => `${Object.values({ host, boot, namespace, pid, started, ...changes }).join(' ')} other 1`;
const gone = spawnSync(process.execPath, ['-v']).pid;

test("this process's lease holds until it is dropped, expired or not", () => {
  const own = newToken();
  expect(standing(own, true, true)).toBe('held');
  dropToken(own);
  expect(standing(own, false, true)).toBe('free');
});

test('a live owner holds its lease until it runs out, and a dead one not at all', () => {
  expect([standing(token({}), false, true), standing(token({}), true, true)]).toEqual(['held', 'lapsed']);
  expect(standing(token({ pid: gone }), false, false)).toBe('free');
});

test('a pid of another host or namespace says nothing', () => {
  expect(standing(token({ pid: gone, host: 'other' }), false, true)).toBe('held');
  expect(standing(token({ pid: gone, namespace: 'other' }), false, true)).toBe('held');
});

// These rest on /proc. Elsewhere such owners are waited for until their leases run out.
if (process.platform === 'linux') {
  test('a reused pid is not taken for the owner', () => {
    expect(standing(token({ started: '1' }), false, false)).toBe('free');
  });

  test('another boot frees a lease only where there is one machine', () => {
    const rebooted = token({ boot: 'other' });
    expect([standing(rebooted, false, true), standing(rebooted, false, false)]).toEqual(['free', 'held']);
  });

  test('a zombie is dead', async () => {
    const parent = spawn('sh', ['-c', 'sleep 0.2 & echo $!; exec sleep 60']);
    onTestFinished(() => void parent.kill());
    const zombie = Number(String(await once(parent.stdout, 'data')));
    const stat = () => readFileSync(`/proc/${zombie}/stat`, 'latin1').split(' ');
    await vi.waitFor(() => expect(stat()[2]).toBe('Z'), 30_000);
    expect(standing(token({ pid: zombie, started: stat()[21] }), false, false)).toBe('free');
  });
}
