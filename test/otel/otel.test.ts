import { ROOT_CONTEXT, SpanKind, SpanStatusCode, trace } from '@opentelemetry/api';
import { BasicTracerProvider } from '@opentelemetry/sdk-trace-base';
import { agentTool, createAgent, defineTool, memoryStore, NoEffectError } from 'planchart';
import { openaiModel } from 'planchart/openai';
import { otelListener } from 'planchart/otel';
import { scriptedPlanner } from 'planchart/testing';
import { expect, test, vi } from 'vitest';
import { z } from 'zod';
import { chatServer, chunk, completion, events } from '../models/chat-server.js';

function recorder() {
  const started = [];
  const ended = [];
  const processor = { onStart: (span) => started.push(span), onEnd: (span) => ended.push(span) };
  const tracer = new BasicTracerProvider({ spanProcessors: [processor] }).getTracer('test');
  const parentOf = (span) => started.find((other) => other.spanContext().spanId === span.parentSpanContext?.spanId);
  const pathOf = (span) => (span ? [...pathOf(parentOf(span)), span.name] : []);
  return {
    tracer,
    ended,
    open: () => started.length - ended.length,
    paths: () => ended.map((span) => pathOf(span).join(' > ')),
    all: (name) => ended.filter((span) => span.name === name),
    text: () => JSON.stringify(ended.map(({ name, attributes, events, status }) => [name, attributes, events, status])),
  };
}

const tool = (execute, more = {}) =>
  defineTool({ description: 'A tool', input: z.looseObject({}), effect: 'read', execute, ...more });
const failing = (error) => () => Promise.reject(error);
const step = (id, name, args = {}) => ({ id, tool: name, args });
const retry = { baseMs: 1, maxMs: 1 };

/** A run in which the goal, the arguments, the output, the error and the model's words all say PRIVATE. */
async function modelRun(onEvent) {
  const replies = [
    'PRIVATE <plan>await send({ q: await find({ q: "PRIVATE q" }) })</plan>',
    '<answer>PRIVATE answer</answer>',
  ];
  const usage = { inputTokens: 100, outputTokens: 10, cachedTokens: 50 };
  const model = {
    name: 'm1',
    provider: 'google',
    generate: async () => ({ text: replies.shift(), usage }),
  };
  const tools = { find: tool(() => 'PRIVATE out'), send: tool(failing(new NoEffectError('PRIVATE error'))) };
  const agent = createAgent({ model, tools, onEvent });
  const run = await agent.run('PRIVATE goal');
  expect(run.status).toBe('done');
  return { agent, run };
}

test('a run, its model calls and its tool calls are spans by the GenAI conventions, with no content', async () => {
  const spans = recorder();
  const { run } = await modelRun(otelListener({ tracer: spans.tracer, name: 'travel' }));
  const children = ['chat m1', 'script > execute_tool find', 'script > execute_tool send', 'script', 'chat m1'];
  expect(spans.paths()).toEqual([...children.map((name) => `invoke_agent travel > ${name}`), 'invoke_agent travel']);
  const [chat, find, send, , , root] = spans.ended;
  expect(chat.kind).toBe(SpanKind.CLIENT);
  expect(chat.attributes).toMatchObject({
    'gen_ai.operation.name': 'chat',
    'gen_ai.provider.name': 'gcp.gemini',
    'gen_ai.request.model': 'm1',
    'gen_ai.usage.input_tokens': 100,
    'gen_ai.usage.cache_read.input_tokens': 50,
    'gen_ai.response.finish_reasons': ['stop'],
  });
  expect(find.attributes).toMatchObject({ 'gen_ai.tool.name': 'find', 'gen_ai.tool.call.id': 's1' });
  expect([find.status.code, send.status.code]).toEqual([SpanStatusCode.UNSET, SpanStatusCode.ERROR]);
  expect(root.attributes).toMatchObject({
    'gen_ai.conversation.id': run.id,
    'gen_ai.provider.name': 'gcp.gemini',
    'gen_ai.usage.output_tokens': run.usage.outputTokens,
    'planchart.run.status': 'done',
  });
  expect(root.events.find(({ name }) => name === 'planchart.replan.started').attributes).toEqual({
    'planchart.step.id': 's2',
    'planchart.trigger': 'tool-error',
  });
  expect(spans.text()).not.toContain('PRIVATE');
  expect(spans.open()).toBe(0);
});

test('on request, spans hold resolved arguments, outputs, errors and whole prompts', async () => {
  const spans = recorder();
  await modelRun(otelListener({ tracer: spans.tracer, content: true }));
  const [first, find, send, script, second] = spans.ended;
  expect(find.attributes['gen_ai.tool.call.result']).toBe('"PRIVATE out"');
  expect(send.attributes['gen_ai.tool.call.arguments']).toBe('{"q":"PRIVATE out"}');
  expect(send.status.message).toBe('PRIVATE error');
  expect(script.attributes['planchart.script.source']).toContain('PRIVATE q');
  const [one, two] = [first, second].map(
    (span) => JSON.parse(span.attributes['gen_ai.input.messages'])[0].parts[0].content,
  );
  expect(two.slice(0, 200)).toBe(one.slice(0, 200));
  expect(two).toContain('PRIVATE error');
  expect(second.attributes['gen_ai.output.messages']).toContain('PRIVATE answer');
});

test("a server's host is its address, and each reply says why it ended", async () => {
  const spans = recorder();
  const { baseURL } = await chatServer([
    events([chunk({ content: 'Half' })]),
    completion('Long', { finish: 'length' }),
    completion(null, { message: { refusal: 'No' } }),
  ]);
  const onEvent = otelListener({ tracer: spans.tracer, content: true });
  await createAgent({ model: openaiModel({ model: 'm', baseURL }), tools: {}, retry, onEvent }).run('Go');
  const chats = spans.all('chat m').map(({ attributes }) => attributes);
  const outputs = chats.flatMap((chat) => JSON.parse(chat['gen_ai.output.messages']));
  expect(outputs.map((message) => message.finish_reason)).toEqual(['error', 'length', 'content_filter']);
  expect(chats[0]).toMatchObject({
    'gen_ai.provider.name': 'openai',
    'server.address': '127.0.0.1',
    'server.port': Number(new URL(baseURL).port),
  });
});

test.each([
  ['api.deepseek.com', 'deepseek', 'api.deepseek.com'],
  ['generativelanguage.googleapis.com', 'gcp.gemini', 'generativelanguage.googleapis.com'],
  ['acme.openai.azure.com', 'azure.ai.openai', 'acme.openai.azure.com'],
  ['[::1]:8080', 'openai', '::1'],
  ['amazon-bedrock', 'aws.bedrock', undefined],
  ['aws.bedrock', 'aws.bedrock', undefined],
  ['acme', 'acme', undefined],
])('the provider %s is named %s', async (provider, name, address) => {
  const spans = recorder();
  const model = { name: 'm', provider, generate: () => ({ text: 'No', stop: 'refused' }) };
  await createAgent({ model, tools: {}, onEvent: otelListener({ tracer: spans.tracer }) }).run('Go');
  const [{ attributes }] = spans.all('chat m');
  expect([attributes['gen_ai.provider.name'], attributes['server.address']]).toEqual([name, address]);
});

test('the cache writes in a journal are on the span of their call', async () => {
  const spans = recorder();
  const { agent, run } = await modelRun();
  const listener = otelListener({ tracer: spans.tracer });
  for await (const event of agent.events(run.id)) {
    listener(
      event.type === 'ask.ended' ? { ...event, usage: { ...event.usage, cacheWriteTokens: 20 } } : event,
      run.id,
    );
  }
  expect(spans.all('chat m1')[0].attributes['gen_ai.usage.cache_creation.input_tokens']).toBe(20);
});

test('a model call that a pause abandons is a span with its usage', async () => {
  const spans = recorder();
  const pause = new AbortController();
  const { baseURL } = await chatServer(() => new Promise(() => pause.abort()));
  const agent = createAgent({ model: openaiModel({ model: 'm', baseURL }), tools: {} });
  const run = await agent.run('Go', { signal: pause.signal, onEvent: otelListener({ tracer: spans.tracer }) });
  expect(run.usage.inputTokens).toBeGreaterThan(100);
  expect(spans.ended.map(({ name, attributes }) => [name, attributes['gen_ai.usage.input_tokens']])).toEqual([
    ['chat', run.usage.inputTokens],
    ['invoke_agent', run.usage.inputTokens],
  ]);
  expect(spans.open()).toBe(0);
});

test('a stored journal gives the same spans, at the same times, as the live run', async () => {
  const [live, later] = [recorder(), recorder()];
  const { agent, run } = await modelRun(otelListener({ tracer: live.tracer }));
  const listener = otelListener({ tracer: later.tracer });
  for await (const event of agent.events(run.id)) listener(event, run.id);
  const times = ({ ended }) => ended.map(({ startTime, endTime }) => [startTime, endTime]);
  expect([later.text(), times(later)]).toEqual([live.text(), times(live)]);
});

test('retries, reconcile and undo each get a span, and an aborted run is an error', async () => {
  const spans = recorder();
  const tools = {
    book: tool(failing({ status: 504 }), {
      effect: 'write',
      reconcile: () => ({ happened: true, output: 1 }),
      undo() {},
    }),
    pay: tool(failing({ status: 500 })),
  };
  const planner = scriptedPlanner([{ steps: [step('a', 'book'), step('b', 'pay')] }, { impossible: 'No way to pay' }]);
  await createAgent({ planner, tools, retry, undoOnAbort: true }).run('Go', {
    onEvent: otelListener({ tracer: spans.tracer }),
  });
  expect(spans.ended.map(({ name, attributes }) => [name, attributes['error.type']].join(' ').trim())).toEqual([
    'planner',
    'execute_tool book 504',
    'reconcile book',
    ...Array(3).fill('execute_tool pay 500'),
    'planner',
    'undo book',
    'invoke_agent impossible',
  ]);
  expect(spans.all('execute_tool pay').map(({ attributes }) => attributes['planchart.attempt'])).toEqual([1, 2, 3]);
});

/** Waits for approval in the middle of its plan, since the risky call's input comes from a step. */
const midPlan = {
  tools: { find: tool(() => 'o1'), book: tool(() => 'b1', { effect: 'write', risk: 'high' }) },
  plan: { steps: [step('a', 'find'), step('b', 'book', { offer: { $from: 'a' } })], answer: 'ok' },
};
const approve = (agent, run, options) => agent.respond(run.id, run.requests[0].id, { type: 'approve' }, options);

async function waitingRun(store, onEvent) {
  const agent = createAgent({ planner: scriptedPlanner([]), tools: midPlan.tools, store });
  const run = await approve(agent, await agent.run('Go', { plan: midPlan.plan, onEvent }), { onEvent });
  expect(run.requests).toMatchObject([{ stepId: 'b' }]);
  return { agent, run };
}

test('a waiting run holds no open span, and each session is a span of its own', async () => {
  const spans = recorder();
  const onEvent = otelListener({ tracer: spans.tracer });
  const { agent, run } = await waitingRun(memoryStore(), onEvent);
  expect(spans.open()).toBe(0);
  await approve(agent, run, { onEvent });
  expect(spans.all('invoke_agent').map(({ attributes }) => attributes['planchart.run.status'])).toEqual([
    'waiting',
    'waiting',
    'done',
  ]);
  expect(spans.all('execute_tool book')).toHaveLength(1);
});

test('a run that another process began gets its names and arguments from the store', async () => {
  const spans = recorder();
  const store = memoryStore();
  const { agent, run } = await waitingRun(store);
  const onEvent = otelListener({ tracer: spans.tracer, store, content: true });
  await approve(agent, run, { onEvent });
  await onEvent.close();
  expect(spans.paths()).toEqual(['invoke_agent > execute_tool book', 'invoke_agent']);
  expect(spans.ended[0].attributes['gen_ai.tool.call.arguments']).toBe('{"offer":"o1"}');
  expect(spans.ended[1].attributes['planchart.run.status']).toBe('done');
});

test('an inner run hangs under the call that started it, and a run under the given parent', async () => {
  const spans = recorder();
  const inner = createAgent({
    planner: scriptedPlanner([{ steps: [step('x', 'find')] }, { steps: [], answer: 1 }]),
    tools: { find: midPlan.tools.find },
  });
  const parent = trace.setSpan(ROOT_CONTEXT, spans.tracer.startSpan('request'));
  const agent = createAgent({
    planner: scriptedPlanner([{ steps: [step('a', 'research', { goal: 'Look' })], answer: 1 }]),
    tools: { research: agentTool(inner) },
    onEvent: otelListener({ tracer: spans.tracer, parent }),
  });
  await agent.run('Go');
  expect(spans.paths()).toContain(
    'request > invoke_agent > execute_tool research > invoke_agent research > execute_tool find',
  );
  expect(spans.open()).toBe(1);
});

test('spans that a crash left open are ended by the next resume, or by close', async () => {
  const events = [];
  await waitingRun(memoryStore(), (event) => events.push(event));
  const crashed = events.slice(0, events.findIndex(({ type }) => type === 'attempt.started') + 1);
  const spans = recorder();
  const listener = otelListener({ tracer: spans.tracer });
  for (const event of crashed) listener(event, 'r');
  expect(spans.open()).toBe(2);
  listener({ type: 'run.resumed', seq: crashed.length + 1, at: Date.now(), budget: {} }, 'r');
  expect(spans.all('execute_tool find')[0].attributes['error.type']).toBe('interrupted');
  expect(spans.open()).toBe(1);
  await listener.close();
  expect(spans.open()).toBe(0);
});

test('runs that never come back are forgotten, and their spans ended', async () => {
  const spans = recorder();
  const store = { read: vi.fn(async () => []) };
  const listener = otelListener({ tracer: spans.tracer, store });
  const send = (id, seq, type) => listener({ type, seq, at: 1, goal: '' }, String(id));
  for (let id = 0; id <= 1000; id++) {
    send(id, 1, 'run.started');
    send(id, 2, 'run.waiting');
  }
  await Promise.all([send(1000, 3, 'run.resumed'), send(0, 3, 'run.resumed')]);
  expect(store.read.mock.calls).toEqual([['0']]);
  for (let id = 0; id < 10_100; id++) send(`lost-${id}`, 1, 'run.started');
  expect(spans.open()).toBe(10_000);
});

test('a bad option is refused', () => {
  expect(() => otelListener({ content: 'false' })).toThrow('"content" must be');
  expect(() => otelListener({ traser: 1 })).toThrow('no option "traser"');
});

test('a script has a span in each session, with its calls under it; a sleep is an event, and no tool', async () => {
  const { tracer, paths, all, text, open } = recorder();
  const store = memoryStore();
  const options = () => ({
    tools: {
      find: tool(() => 1, { effect: 'write', undo() {} }),
      pay: tool(() => 2, { effect: 'write', risk: 'high' }),
    },
    planner: ({ reason, scripts }) =>
      scripts.length > 1 ? { steps: [], answer: reason } : { script: `await undo('s1'); return 'PRIVATE'` },
    derive: () => [1],
    store,
    onEvent: otelListener({ tracer, store }),
  });
  const script = `await find({}); await sleep(1); await pay({ n: await derive('PRIVATE', 1) }); null.PRIVATE`;
  const { id, requests } = await createAgent(options()).run('Go', { plan: { script } });
  await createAgent(options()).respond(id, requests[0].id, { type: 'approve' });
  await vi.waitFor(() => expect(all('invoke_agent')).toHaveLength(2));

  expect(paths().map((path) => path.replace('invoke_agent > ', ''))).toEqual([
    ...['script > execute_tool find', 'script > derive', 'script', 'invoke_agent'],
    ...['script > execute_tool pay', 'script', 'planner', 'script > undo find', 'script', 'planner', 'invoke_agent'],
  ]);
  expect(all('script').map(({ attributes }) => [attributes['planchart.outcome'], attributes['error.type']])).toEqual([
    ['waiting', undefined],
    ['failed', 'script-error'],
    ['returned', undefined],
  ]);
  expect(all('script')[0].events).toMatchObject([{ name: 'planchart.sleep', attributes: { 'planchart.sleep.ms': 1 } }]);
  expect([open(), text()]).toEqual([0, expect.not.stringMatching(/PRIVATE|\$/)]);
});

test("a span names its run's thread or original, marks a steer, and names the tool of an earlier turn's step", async () => {
  const { tracer, all, text } = recorder();
  const planner = scriptedPlanner([
    { question: 'Which?' },
    { undo: ['a'], steps: [], answer: 2 },
    { steps: [], answer: 3 },
  ]);
  const tools = { book: tool(() => 1, { effect: 'write', undo() {} }) };
  const agent = createAgent({ tools, planner, onEvent: otelListener({ tracer }) });
  await agent.run('Book', { id: 'one', thread: 't', plan: { steps: [step('a', 'book')], answer: 1 } });
  await agent.run('Change it', { id: 'two', thread: 't' });
  await agent.steer('two', 'PRIVATE');
  await agent.fork('one', { before: 'a' });

  const runs = all('invoke_agent');
  expect(
    runs.map(({ attributes }) => attributes['planchart.run.thread'] ?? attributes['planchart.run.fork_of']),
  ).toEqual(['t', 't', 't', 'one']);
  expect(runs[2].events.map(({ name }) => name)).toContain('planchart.run.steered');
  expect([all('undo book').length, text()]).toEqual([1, expect.not.stringContaining('PRIVATE')]);
});
