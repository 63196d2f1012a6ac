// Small runs that between them give every guard a say. Each is `[tools, decisions, options, how it is run]`.
import { agentTool } from 'planchart';
import { AskError } from '../../src/models/roles.js';
import { agentWith, approve, failWith, from, giveUp, never, plan, spy, step } from '../agent/kit.js';

const look = () => spy('read');
const after = (id, tool, first) => step(id, tool, {}, { dependsOn: [first] });
const one = (tool) => plan(step('a', tool));
const modelFails = (kind) => () => Promise.reject(new AskError(kind, 'No reply'));
const failsOnce = (status) => (_, context) => (context.attempt > 1 ? 1 : failWith(status)());
const bookThenFail = (undo = () => {}) => ({
  book: spy('write', undefined, { undo }),
  bad: spy('read', failWith(400)),
});
const bookedAndFailed = plan(step('a', 'book'), after('b', 'bad', 'a'));
const pay = () => spy('write', undefined, { risk: 'high' });
const lookThenPay = plan(step('l', 'look', { n: 1 }), step('p', 'pay', { n: from('l/n') }));
const approving = { onRequest: () => approve };

export const scenarios = {
  succeeds: () => [{ look: look() }, [{ steps: [step('a', 'look')] }, plan()]],
  'retries, then replans': () => [{ bad: spy('read', failWith(503)), look: look() }, [one('bad'), plan()]],
  'repairs a replan': () => [{ bad: spy('read', failWith(400)) }, [one('bad'), one('none'), plan()]],
  'gives no valid plan': () => [{}, () => one('none')],
  insists: () => [{ bad: spy('read', failWith(400)) }, ({ steps }) => plan(step(`s${steps.length}`, 'bad'))],
  asks: () => [{}, [{ question: 'Which?' }]],
  'may not replan': () => [{ bad: spy('read', failWith(400)) }, [one('bad'), plan()], { replanOn: [] }],
  'runs out of replans': () => [{ bad: spy('read', failWith(400)) }, [one('bad'), plan()], { budget: { replans: 0 } }],
  'runs out of model calls': () => [{ look: look() }, [plan()], { budget: { modelCalls: 0 } }],
  'runs out of tool calls': () => [
    { flaky: spy('read', failsOnce(503)) },
    [one('flaky')],
    { budget: { toolCalls: 1 } },
  ],
  'plans too much': () => [{ look: look() }, [one('look')], { budget: { toolCalls: 0 } }],
  'meets its deadline': () => [{ slow: spy('read', never) }, [one('slow')], { budget: { activeMs: 100 } }],
  'is approved twice': () => [{ look: look(), pay: pay() }, [lookThenPay], approving],
  'skips a call': () => [{ pay: pay() }, [one('pay'), plan()], { onRequest: () => ({ ...approve, skip: [0] }) }],
  halts: () => [bookThenFail(), [bookedAndFailed, giveUp]],
  undoes: () => [bookThenFail(), [bookedAndFailed, giveUp], { undoOnAbort: true }],
  'fails to undo': () => [bookThenFail(failWith(429)), [bookedAndFailed, giveUp], { undoOnAbort: true }],
  reuses: () => [bookThenFail(), [bookedAndFailed, plan(step('c', 'book'))]],
  'undoes in a script': () => [bookThenFail(), [bookedAndFailed, { script: 'await undo("a"); finish(1)' }]],
  doubts: () => [{ book: spy('write', failWith(504)) }, [one('book')]],
  reconciles: () => [{ book: spy('write', failsOnce(504), { reconcile: () => ({ happened: false }) }) }, [one('book')]],
  'is told of a failure': () => [
    { book: spy('write', failWith(400), { reconcile: () => Promise.reject(new Error('Down')) }) },
    [one('book'), plan()],
  ],
  'gets an odd output': () => [{ look: spy('read', undefined, { check: () => 'Odd' }) }, [one('look'), plan()]],
  'is observed and verified': () => [{ look: look() }, [one('look')], { observer: () => true, verifier: () => true }],
  'loses its observer': () => [{ look: look() }, [one('look')], { observer: modelFails('transient') }],
  'is refused': () => [{}, modelFails('refused')],
  'cannot choose': () => [{}, () => plan(), { candidates: 2, choose: () => 9 }],
  derives: () => [
    { look: look() },
    [plan(step('a', 'look'), step('b', 'look', { n: { $derive: 'a number' } }, { dependsOn: ['a'] }))],
    { derive: () => [1] },
  ],
  'is steered': () => [{}, ({ reason }) => (reason === 'start' ? never() : plan()), {}, { steer: 'Hurry' }],
  'pauses in a backoff of its planner': () => [{}, modelFails('transient'), {}, { pauseAfterMs: 100 }],
  'gives an answer that misfits, and then one that fits': () => [
    {},
    [
      { steps: [], answer: 1 },
      { steps: [], answer: 'one' },
    ],
    { output: { type: 'string' } },
  ],
  'undoes a step of an earlier turn': () => [
    bookThenFail(),
    [one('book'), { ...plan(), undo: ['a'] }],
    {},
    { thread: 'chat' },
  ],
  'waits for an inner run': () => [
    { helper: agentTool(agentWith({}, [{ question: 'Which?' }, plan()])) },
    [plan(step('a', 'helper', { goal: 'Help' }))],
    { onRequest: () => ({ type: 'answer', text: 'That' }) },
  ],
};
