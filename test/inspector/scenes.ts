// Runs that between them reach every state of the chart.
import { AskError, agentTool, createAgent, memoryStore } from 'planchart';
import { agentWith, failWith, from, httpError, jumpingClock, plan, spy, step } from '../agent/kit.js';

/** Fails with each status in turn, then gives back its input. */
const flaky = (...statuses) => {
  return (input) => (statuses.length ? Promise.reject(httpError(statuses.shift())) : input);
};

/** A model that gives these replies in turn. */
function modelWith(...replies) {
  const prompts = [];
  return {
    name: 'test-model',
    prompts,
    cost: ({ inputTokens }) => inputTokens / 1e6,
    generate({ system, prompt }) {
      prompts.push(`${system}\n\n${prompt}`);
      return { text: replies.shift(), usage: { inputTokens: 1234, outputTokens: 56 } };
    },
  };
}

export const weatherModel = () =>
  modelWith('<plan>return await look({ city: "Lisbon" })</plan>', '<answer>Sunny</answer>');

const outage = () => {
  throw new AskError('transient', 'The model is down.');
};

/** Each takes the options of `createAgent` and of `run`, and runs as far as it can with the scene's name as its id. */
export const scenes = {
  async replanned(options, runOptions) {
    const tools = {
      search: spy('read', flaky(503)),
      hold: spy('write', undefined, { undo() {} }),
      book: spy('write', (input) => (input.hotel === 'Alfama' ? failWith(400)() : input), { atomic: true }),
    };
    const first = plan(
      step('s1', 'search'),
      step('s2', 'hold', { offer: from('s1') }),
      step('s3', 'book', { hotel: 'Alfama' }),
    );
    const second = { ...plan(step('s4', 'book', { hotel: 'Baixa' })), undo: ['s2'], analysis: 'Alfama is full.' };
    return agentWith(tools, [outage, first, second], { ...options, verifier: () => true }).run(
      'Book a hotel',
      runOptions,
    );
  },
  async reconciled(options, runOptions) {
    const pay = spy('write', flaky(504), { reconcile: () => ({ happened: false }) });
    return agentWith({ pay }, [plan(step('s1', 'pay'))], { ...options, observer: () => true }).run('Pay', runOptions);
  },
  async aborted(options, runOptions) {
    const tools = { hold: spy('write', undefined, { undo() {} }), book: spy('write', failWith(400)) };
    const decisions = [plan(step('s1', 'nope')), plan(step('s1', 'hold'), step('s2', 'book'))];
    return agentWith(tools, decisions, { ...options, budget: { replans: 0 }, onRequest: () => ({ type: 'undo' }) }).run(
      'Hold and book',
      runOptions,
    );
  },
  async approved(options, runOptions) {
    const tools = { send: spy('write', undefined, { risk: 'high' }) };
    const onRequest = () => ({ type: 'approve' });
    return agentWith(tools, [plan(step('s1', 'send'))], { ...options, onRequest }).run('Send it', runOptions);
  },
  async rehearsed(options, runOptions) {
    const tools = { look: spy('read'), pay: spy('write', undefined, { risk: 'high' }) };
    const steps = [step('s1', 'look', { euros: 5 }), step('s2', 'pay', { euros: from('s1/euros') })];
    return agentWith(tools, [plan(...steps)], { ...options, onRequest: () => ({ type: 'approve' }) }).run(
      'Pay what is due',
      runOptions,
    );
  },
  async scripted(options, runOptions) {
    const scout = agentTool(agentWith({}, [plan()]));
    const tools = { scout, look: spy('read', flaky(503)), pay: spy('write', undefined, { risk: 'high', undo() {} }) };
    const first =
      'await Promise.all([look({ n: 1 }), look({ n: 2 })])\nawait sleep(1000)\nawait pay({ euros: 5 })\nnull.n';
    const second = ({ steps }) => ({
      script: `await undo('${steps.at(-1).id}')\nawait scout({ goal: 'Look' })\nfinish('ok')`,
    });
    const agent = agentWith(tools, [{ script: first }, second], { ...options, onRequest: () => ({ type: 'approve' }) });
    return agent.run('Pay, and think again', runOptions);
  },
  async doubted(options, runOptions) {
    return agentWith({ send: spy('write', failWith(504)) }, [plan(step('s1', 'send', { to: 'ana' }))], options).run(
      'Send it',
      runOptions,
    );
  },
  async nested(options, runOptions) {
    const model = weatherModel();
    const scout = agentTool(createAgent({ model, tools: { look: spy('read') } }));
    return agentWith({ scout }, [plan(step('s1', 'scout', { goal: 'Find the weather' }))], options).run(
      'Pack',
      runOptions,
    );
  },
};

export async function play(name, { store = memoryStore(), inspect = undefined } = {}) {
  const run = await scenes[name]({ store, clock: jumpingClock(), retry: {} }, { id: name, inspect });
  return { store, run, events: await store.read(name) };
}
