import { agentTool, limits } from 'planchart';
import { expect, onTestFinished, test, vi } from 'vitest';
import { agentWith, from, gate, jumpingClock, never, plan, spy, step } from './kit.js';

const task = (args = {}, id = 'job') => step(id, 'inner', { goal: 'Do it', ...args });

test('an inner run draws no warning from XState', async () => {
  const warn = vi.spyOn(console, 'warn');
  onTestFinished(() => warn.mockRestore());
  const inner = agentWith({ book: spy('write') }, [plan(step('a', 'book'))]);
  expect((await agentWith({ inner: agentTool(inner) }, [plan(task())]).run('goal')).status).toBe('done');
  expect(warn).not.toHaveBeenCalled();
});

test('an inner run that is blocked can have its other requests answered', async () => {
  const pay = spy('read', undefined, { risk: 'high' });
  const observer = vi.fn(({ step }) => step.id !== 'a' || JSON.parse(''));
  const steps = [step('a', 'look'), step('b', 'look'), step('c', 'pay', { to: from('b') })];
  const inner = agentWith({ look: spy('read'), pay }, [plan(...steps)], { mode: 'plan', observer });
  const agent = agentWith({ inner: agentTool(inner) }, [plan(task())], {
    approval: 'never',
    onRequest: () => ({ type: 'approve' }),
  });
  const run = await agent.run('goal');
  expect([run.requests.map(({ kind }) => kind), pay.calls.length]).toEqual([['blocked'], 1]);
  observer.mockReturnValue(true);
  expect((await agent.resume(run.id)).status).toBe('done');
});

test("a cancel does not wait for an inner agent's onRequest", async () => {
  const asked = gate();
  const book = spy('write', undefined, { risk: 'high' });
  const inner = agentWith({ book }, [plan(step('a', 'book'))], { onRequest: () => asked.open() ?? never() });
  const agent = agentWith({ inner: agentTool(inner) }, [plan(task())], { approval: 'never' });
  agent.run('goal', { id: 'r' });
  await asked.opened;
  expect([(await agent.cancel('r')).reason.code, book.calls]).toEqual(['cancelled', []]);
});

test.each([
  ['a context past the limit', task({ context: 'x'.repeat(limits.goalChars) }), /the limit is/],
  ['a line break in its id', task({}, 'a\nb'), /control characters/],
  ['the id of another run', task({}, 'taken'), /Another run has the id "r\/taken"/],
])('an inner run with %s fails its step, and the outer run replans', async (_, job, message) => {
  const agent = agentWith({ inner: agentTool(agentWith({}, [plan()])) }, [plan(job), plan()]);
  await agent.run('other', { id: 'r/taken', plan: plan() });
  const run = await agent.run('goal', { id: 'r' });
  expect(run).toMatchObject({ status: 'done', replans: [{ message: expect.stringMatching(message) }] });
});

test('an inner run whose concluding call is over budget is undone with the outer run', async () => {
  const undo = vi.fn();
  const inner = agentWith({ book: spy('write', undefined, { undo }) }, [{ steps: [step('a', 'book')] }], {
    mode: 'plan',
  });
  const run = await agentWith({ inner: agentTool(inner) }, [plan(task())], {
    budget: { modelCalls: 2 },
    undoOnAbort: true,
  }).run('goal');
  expect([run.reason.code, run.outstanding, undo.mock.calls.length]).toEqual(['budget', [], 1]);
});

test('the outer planner is told what an aborted inner run left in effect', async () => {
  const inner = agentWith({ mail: spy('write') }, [
    { steps: [step('a', 'mail', { to: 'Ana' })] },
    { impossible: 'No.' },
  ]);
  const agent = agentWith({ inner: agentTool(inner) }, [plan(task()), plan()]);
  await agent.run('goal');
  expect(agent.asked[1].steps[0].errors[0].message).toContain('in effect: mail {"to":"Ana"}');
});

test("the time that an inner agent's onRequest takes is not active time", async () => {
  const clock = jumpingClock();
  const onRequest = vi.fn(() => clock.sleep(3_600_000).then(() => ({ type: 'approve' })));
  const book = spy('write', undefined, { risk: 'high' });
  const inner = agentWith({ book }, [plan(step('a', 'book'))], { onRequest });
  const agent = agentWith({ inner: agentTool(inner) }, [plan(task())], { approval: 'never', clock });
  expect(await agent.run('goal', { id: 'r' })).toMatchObject({ status: 'done', usage: { activeMs: 0 } });
  expect(onRequest.mock.calls).toEqual([[expect.not.objectContaining({ stepId: 'job' }), 'r/job']]);
});
