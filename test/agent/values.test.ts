// Values arrive as they were sent, or the call is not made.
import { expect, test, vi } from 'vitest';
import * as z from 'zod';
import { agentWith, from, giveUp, plan, respond, spy, step } from './kit.js';

const id = '9007199254740993';

async function passedOn(output, field, value = from('a/id')) {
  const tools = {
    find: spy('read', () => ({ id: output })),
    remove: spy('write', () => 1, { input: z.object({ id: field }) }),
  };
  await agentWith(tools, [plan(step('a', 'find'), step('b', 'remove', { id: value })), giveUp]).run('goal');
  return tools.remove.calls.map((input) => input.id);
}

test('an id past 2^53 reaches the next call digit for digit', async () => {
  expect(await passedOn(BigInt(id), z.string())).toEqual([id]);
  expect(await passedOn(BigInt(id), z.bigint())).toEqual([BigInt(id)]);
  expect(await passedOn(BigInt(id), z.string(), { $template: 'users/{{a/id}}' })).toEqual([`users/${id}`]);
});

test('an id that has been rounded, or would be, reaches no call', async () => {
  expect(await passedOn(Number(id), z.number())).toEqual([]);
  expect(await passedOn(id, z.coerce.number())).toEqual([]);
  expect(await passedOn(Number(id), z.string(), { $template: 'users/{{a/id}}' })).toEqual([]);
});

const purger = (more = {}) => spy('write', undefined, { input: z.object({ dryRun: z.boolean().optional() }), ...more });

test.each([
  ['in a plan', [step('b', 'purge', { dry_run: true })]],
  ['in an output', [step('a', 'look', { dry_run: true }), step('b', 'purge', from('a'))]],
])('an argument %s that the schema would drop is refused by name', async (_, steps) => {
  const purge = purger();
  const agent = agentWith({ purge, look: spy('read') }, [plan(...steps), giveUp]);
  await agent.run('goal');
  const { problems, replans } = agent.asked[1];
  expect([problems?.join() ?? replans[0].message, purge.calls]).toEqual([expect.stringContaining('dry_run'), []]);
});

test('so is one in an edit', async () => {
  const agent = agentWith({ purge: purger({ risk: 'high' }) }, [plan(step('a', 'purge'))]);
  const edit = { type: 'edit', plan: plan(step('a', 'purge', { dry_run: true })) };
  await expect(respond(agent, await agent.run('goal'), edit)).rejects.toThrow('dry_run');
});

test('check and undo get the fields that the output schema leaves out, and the planner does not', async () => {
  const [check, undo] = [vi.fn(() => true), vi.fn()];
  const whole = { id: 'B1', rooms: [{ price: 90, code: 'x' }] };
  const output = z.object({ rooms: z.array(z.object({ price: z.number() })) });
  const book = spy('write', () => whole, { output, check, undo });
  const agent = agentWith({ book }, [{ steps: [step('a', 'book')] }, giveUp]);
  await respond(agent, await agent.run('goal'), { type: 'undo' });
  expect([check.mock.calls[0][0], undo.mock.calls[0][0]]).toEqual([whole, whole]);
  expect(agent.asked[1].steps[0].output).toEqual({ rooms: [{ price: 90 }] });
});

test('a template too long to be a string fails its step', async () => {
  const tools = { big: spy('read', () => 'x'.repeat(2_000_000)), use: spy('write') };
  const draft = plan(step('a', 'big'), step('b', 'use', { text: { $template: '{{a}}'.repeat(300) } }));
  expect(await agentWith(tools, [draft, giveUp]).run('goal')).toMatchObject({ replans: [{ stepId: 'b' }] });
  expect(tools.use.calls).toEqual([]);
});
