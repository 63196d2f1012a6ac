// Reuse must not hide a change.
import { agentTool } from 'planchart';
import { describe, expect, test } from 'vitest';
import * as z from 'zod';
import { agentWith, failWith, from, giveUp, plan, spy, step } from './kit.js';

function site(effect = 'write') {
  const deploy = spy(effect, ({ version }) => (version === 'half' ? failWith(400)() : version));
  const tools = { deploy, mail: spy('write'), look: spy('read'), smoke: spy('read', failWith(404)) };
  return { tools, deployed: () => deploy.calls.map(({ version }) => version) };
}
const deploy = (version, more = {}) => step(version, 'deploy', { version }, more);
const broken = plan(deploy('v1'), deploy('v2'), step('x', 'smoke'));

test.each(['write', 'idempotent'])(
  'a replan that goes back to an earlier %s is repaired, not skipped',
  async (effect) => {
    const { tools, deployed } = site(effect);
    const agent = agentWith(tools, [broken, plan(deploy('v1')), plan(deploy('v1', { again: true }))]);
    expect((await agent.run('goal')).status).toBe('done');
    expect(agent.asked[2].problems).toEqual([expect.stringMatching(/"v2" \(deploy\).*again: true/)]);
    expect(deployed()).toEqual(['v1', 'v2', 'v1']);
  },
);

test.each([
  ['every change, in order', [deploy('v1'), deploy('v2')]],
  ['every change, with reads between', [deploy('v1'), step('l', 'look'), deploy('v2')]],
  ['only the latest change', [deploy('v2')]],
])('a replan that lists %s reuses them', async (_, steps) => {
  const { tools, deployed } = site();
  const run = await agentWith(tools, [broken, plan(...steps, step('m', 'mail'))]).run('goal');
  expect([run.status, deployed(), tools.mail.calls.length]).toEqual(['done', ['v1', 'v2'], 1]);
});

const lookedUp = (version) => [step('l', 'look', { version }), step('d', 'deploy', { version: from('l/version') })];

test.each([
  ['in another order', [deploy('v2'), deploy('v1')]],
  ['around a new change', [deploy('v1'), step('m', 'mail'), deploy('v2')]],
  ['from a read, and then ends', lookedUp('v1')],
  ['from a read, and then makes a new change', [...lookedUp('v1'), step('m', 'mail')]],
])('a replan that lists changes %s is ambiguous, and changes nothing', async (_, steps) => {
  const { tools, deployed } = site();
  const agent = agentWith(tools, [broken, plan(...steps), giveUp]);
  expect((await agent.run('goal')).status).toBe('aborted');
  const { problems, replans } = agent.asked[2];
  expect(problems?.join() ?? replans.at(-1).message).toContain('again: true');
  expect([deployed(), tools.mail.calls]).toEqual([['v1', 'v2'], []]);
});

test('off, on, off: a value that was set twice is reused only as the latest', async () => {
  const first = plan(deploy('off'), deploy('on'), step('off2', 'deploy', { version: 'off' }), step('x', 'smoke'));
  const statusAfter = async (version) =>
    (await agentWith(site().tools, [first, plan(deploy(version)), giveUp]).run('goal')).status;
  expect([await statusAfter('off'), await statusAfter('on')]).toEqual(['done', 'aborted']);
});

test('a call that failed in part hides a reuse of its tool, unless that tool is called anew', async () => {
  const outcome = async (...steps) => {
    const { tools, deployed } = site();
    const run = await agentWith(tools, [plan(deploy('v1'), deploy('half')), plan(...steps), giveUp]).run('goal');
    return [run.status, ...deployed()];
  };
  expect(await outcome(deploy('v1'))).toEqual(['aborted', 'v1', 'half']);
  expect(await outcome(deploy('v1'), step('m', 'mail'))).toEqual(['aborted', 'v1', 'half']);
  expect(await outcome(deploy('v1'), deploy('v3'))).toEqual(['done', 'v1', 'half', 'v3']);
});

describe('calls are the same', () => {
  async function payments(input, first, second) {
    const tools = { ...site().tools, pay: spy('write', undefined, { input }) };
    const plans = [
      plan(step('p', 'pay', first), step('x', 'smoke')),
      plan(step('l', 'look', { to: 'Ana' }), step('p', 'pay', second)),
    ];
    expect((await agentWith(tools, plans).run('goal')).status).toBe('done');
    return tools.pay.calls.length;
  }
  const withRef = z.object({ to: z.string(), ref: z.string().default(() => crypto.randomUUID()) });

  test('as written, though a default differs each time', async () => {
    expect(await payments(withRef, { to: 'Ana' }, { to: 'Ana' })).toBe(1);
    expect(await payments(withRef, { to: 'Ana' }, { to: from('l/to') })).toBe(1);
    expect(await payments(withRef, { to: 'Ana' }, { to: 'Rui' })).toBe(2);
  });

  test('as validated, though they are written differently', async () => {
    const input = z.object({ to: z.string().trim(), currency: z.string().default('EUR') });
    expect(await payments(input, { to: ' Ana' }, { currency: 'EUR', to: 'Ana' })).toBe(1);
  });
});

describe('what a failed inner run left in effect', () => {
  const mailAna = { steps: [step('m', 'mail', { to: 'Ana' })] };
  const job = (goal) => plan(step('job', 'helper', { goal }));

  test('is not repeated unawares by a later inner run', async () => {
    const mail = spy('write');
    const inner = agentWith({ mail }, [mailAna, giveUp, mailAna, plan()]);
    const run = await agentWith({ helper: agentTool(inner) }, [job('Mail'), job('Mail, please')]).run('goal');
    expect([run.status, mail.calls.length]).toEqual(['done', 1]);
    expect(inner.asked[3].problems.join()).toContain('again: true');
  });

  test('is not repeated unawares by the outer run', async () => {
    const mail = spy('write');
    const helper = agentTool(agentWith({ mail }, [mailAna, giveUp]));
    const agent = agentWith({ helper, mail }, [job('Mail'), mailAna, plan()]);
    expect([(await agent.run('goal')).status, mail.calls.length]).toEqual(['done', 1]);
    expect(agent.asked[2].problems.join()).toContain('again: true');
  });

  test('hides a reuse of what came before it', async () => {
    const { tools, deployed } = site();
    const helper = agentTool(agentWith(tools, [{ steps: [deploy('v2')] }, giveUp]));
    const first = plan(deploy('v1'), step('job', 'helper', { goal: 'Upgrade' }));
    const run = await agentWith({ ...tools, helper }, [first, plan(deploy('v1')), giveUp]).run('goal');
    expect([run.status, deployed()]).toEqual(['aborted', ['v1', 'v2']]);
  });
});
