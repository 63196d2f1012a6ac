import { expect } from 'vitest';
import { modelCaller } from '../../src/models/call.js';

export const spec = (name, input = { type: 'object' }, more = {}) => ({
  name,
  description: `Does ${name}`,
  input,
  effect: 'read',
  risk: 'low',
  undoable: false,
  ...more,
});

export const finished = (id, output, more = {}) => ({
  id,
  tool: 'search',
  input: { q: id },
  output,
  attempts: 1,
  errors: [],
  status: 'succeeded',
  ...more,
});

export const planRequest = (more = {}) => ({
  reason: 'start',
  goal: 'Find a flight',
  mode: 'plan',
  tools: [spec('search')],
  steps: [],
  replans: [],
  answers: [],
  canDerive: true,
  ...more,
});

/** An ask's context that keeps what is reported to it. */
export function askContext(more = {}) {
  const usages = [];
  const exchanges = [];
  return {
    signal: new AbortController().signal,
    reportUsage: (usage) => usages.push(usage),
    reportExchange: (exchange) => exchanges.push(exchange),
    usages,
    exchanges,
    ...more,
  };
}

/** A model that always writes `reply`, and keeps its requests. */
export function fixedModel(reply = { outcome: 'answer', message: 'Done' }) {
  const requests = [];
  const generate = (request) => {
    requests.push(request);
    return { text: typeof reply === 'string' ? reply : JSON.stringify(reply) };
  };
  return { name: 'fixed', generate, requests };
}

/** Calls `model` as a role would, with a prompt of three tokens. */
export function callOf(model) {
  const callModel = modelCaller('test', model, {});
  return ({ history = '', schema } = {}, context = askContext()) =>
    callModel({ system: 'Rules', opening: 'Goal', history: () => history, schema }, context);
}

export const thrownBy = (promise) =>
  promise.then(
    (value) => expect.unreachable(`It returned ${JSON.stringify(value)}`),
    (error) => error,
  );
