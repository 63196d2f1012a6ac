import { createAgent, defineTool, modelObserver, modelVerifier } from 'planchart';
import { openaiModel } from 'planchart/openai';
import { afterEach, expect, test, vi } from 'vitest';
import { z } from 'zod';
import { answerReply, chatServer, completion, failure, planReply } from './chat-server.js';

afterEach(() => vi.restoreAllMocks());

const done = answerReply('Done');
const retry = { baseMs: 1, maxMs: 2 };

/** A tool that returns `output`, and keeps its inputs in `calls`. */
function recording(output, input = z.looseObject({}), effect = 'read') {
  const calls = [];
  const tool = defineTool({ description: 'A tool', input, effect, execute: (given) => calls.push(given) && output });
  return { tool, calls };
}

async function agentOn(script, options = {}, modelOptions = {}) {
  const { baseURL, requests } = await chatServer(script);
  const model = openaiModel({ model: 'm', baseURL, ...modelOptions });
  return { agent: createAgent({ model, tools: { search: recording('found').tool }, retry, ...options }), requests };
}

async function eventsOf(agent, id) {
  const events = [];
  for await (const event of agent.events(id)) events.push(event);
  return events;
}

test('a tool with any schema is planned with, in plain text', async () => {
  const input = z.object({
    q: z.string(),
    limit: z.number().optional(),
    headers: z.record(z.string(), z.string()),
    extra: z.unknown(),
  });
  const { tool, calls } = recording('ok', input);
  const plan = planReply('return await get({ q: "a", headers: { Accept: "text/html" }, extra: [1, { $from: "s9" }] })');
  const { agent, requests } = await agentOn([plan, done], { tools: { get: tool } });
  expect(await agent.run('Get it')).toMatchObject({
    status: 'done',
    answer: 'Done',
    usage: { modelCalls: 2, inputTokens: 1800 },
  });
  expect(calls).toEqual([{ q: 'a', headers: { Accept: 'text/html' }, extra: [1, { $from: 's9' }] }]);
  expect(requests[0].prompt).toContain('headers:{[key:string]:string}');
  expect(requests[0].body).not.toHaveProperty('response_format');
});

test('a reasoning model that refuses sampling fields is sent none', async () => {
  const isRefused = (body) => ['temperature', 'max_tokens', 'n', 'top_p'].some((field) => field in body);
  const { agent } = await agentOn(({ body }) => (isRefused(body) ? failure(400, { message: 'Unsupported' }) : done));
  expect((await agent.run('Go')).status).toBe('done');
});

test('a fenced plan amid prose needs no second try, and its text arrives character for character', async () => {
  const content = 'She said "hi"\nC:\\new\n```js\n{{name}}\n```</plan>';
  const { tool, calls } = recording('ok', z.object({ content: z.string() }), 'write');
  const fenced = `I need a <plan> here.\n<plan>\n\`\`\`js\nawait write(${JSON.stringify({ content })})\n\`\`\`\n</plan>`;
  const { agent, requests } = await agentOn([fenced, done], { tools: { write: tool } });
  expect((await agent.run('Write')).status).toBe('done');
  expect([calls, requests.length]).toEqual([[{ content }], 2]);
});

test('a model that only writes prose gets the problems twice, then the run aborts', async () => {
  const { agent, requests } = await agentOn(['I would first look it up']);
  expect(await agent.run('Go')).toMatchObject({ status: 'aborted', reason: { code: 'invalid-plan' } });
  expect(requests).toHaveLength(3);
  expect(requests[1].prompt).toMatch(/first look it up.*- The reply holds no decision/s);
});

const cutOff = (content) =>
  completion(content, { finish: 'length', usage: { prompt_tokens: 900, completion_tokens: 8000 } });

test('a cut-off reply is charged, never run, and retried once with more room', async () => {
  const { agent, requests } = await agentOn([cutOff(''), cutOff(planReply('return await search({})'))]);
  expect(await agent.run('Go')).toMatchObject({
    status: 'waiting',
    requests: [{ kind: 'blocked', message: expect.stringContaining('cut off') }],
    usage: { outputTokens: 16_000, modelCalls: 2, toolCalls: 0 },
  });
  expect(requests.map(({ body }) => body.max_tokens)).toEqual([undefined, 16_000]);
});

test('a cut-off reply that spent the budget is not retried', async () => {
  const { agent, requests } = await agentOn([cutOff('')], { budget: { tokens: 8500 } });
  expect((await agent.run('Go')).reason.code).toBe('budget');
  expect(requests).toHaveLength(1);
});

test('an invented tool is refused before anything runs, with the nearest real one', async () => {
  const invented = planReply('const found = await search({})', 'return await serch({ found })');
  const { agent, requests } = await agentOn([invented, done]);
  expect((await agent.run('Go')).usage.toolCalls).toBe(0);
  expect(requests[1].prompt).toMatch(/^- .*serch.*search/m);
});

const shipping = planReply('await ship({ orderId: await derive("the order number", await mail({})) })');

test('a number is derived from prose by a counted call', async () => {
  const ship = recording('ok', z.object({ orderId: z.number() }));
  const derived = { values: [{ name: 'value', kind: 'json', value: '4417' }] };
  const tools = { mail: recording('Order 4417 ships Monday').tool, ship: ship.tool };
  const { agent, requests } = await agentOn([shipping, derived, done], { tools });
  expect(await agent.run('Ship')).toMatchObject({ status: 'done', usage: { modelCalls: 3 } });
  expect(ship.calls).toEqual([{ orderId: 4417 }]);
  expect(requests[1].prompt).toContain('Order 4417 ships Monday');
});

test('a value that the prose does not hold never reaches the tool', async () => {
  const ship = recording('ok', z.object({ orderId: z.number() }));
  const derived = { values: [{ name: 'value', kind: 'missing', value: '' }] };
  const { agent } = await agentOn([shipping, derived, done], {
    tools: { mail: recording('No mail').tool, ship: ship.tool },
  });
  expect((await agent.run('Ship')).replans).toMatchObject([{ trigger: 'tool-error' }]);
  expect(ship.calls).toEqual([]);
});

test('the key is in nothing that an inspector or the journal sees, even when the server echoes it', async () => {
  const echo = ({ headers }, i) => (i === 0 ? failure(500, { message: `Bad ${headers.authorization}` }) : done);
  const { agent } = await agentOn(echo, {}, { apiKey: 'dummy-key-4417' });
  const seen = [];
  const inspect = ({ event, snapshot }) => seen.push({ event, context: snapshot?.context, input: snapshot?.input });
  const run = await agent.run('Go', { inspect });
  const everything = JSON.stringify([seen, run, await eventsOf(agent, run.id)]);
  expect(everything).toContain('Bad Bearer [redacted]');
  expect(everything).not.toContain('dummy-key');
});

test('without usage from the server, the tokens are estimated and the budget still stops the run', async () => {
  const script = (_, i) => completion(planReply(`return await search({ q: ${i} })`), { usage: null });
  const { agent, requests } = await agentOn(script, { budget: { tokens: 600 } });
  expect(await agent.run('Go')).toMatchObject({ reason: { code: 'budget' }, usage: { estimated: true } });
  expect(requests).toHaveLength(2);
});

test('a dollar budget needs a price, and holds with one', async () => {
  const script = (_, i) => planReply(`return await search({ q: ${i} })`);
  const unpriced = await agentOn(script, { budget: { usd: 1 } });
  await expect(unpriced.agent.run('Go')).rejects.toThrow(/price/);
  const priced = await agentOn(
    script,
    { budget: { usd: 1 } },
    { price: { inputPerMillion: 0, outputPerMillion: 10_000 } },
  );
  expect(await priced.agent.run('Go')).toMatchObject({ reason: { code: 'budget' }, usage: { usd: 1, modelCalls: 2 } });
});

test('a huge output is previewed, reaches the next step whole, and an overflow is retried smaller', async () => {
  const page = { text: 'word '.repeat(1e6), image: 'iVBO'.repeat(100_000) };
  const save = recording('ok');
  const plan = planReply('const page = await read({})', 'await save({ text: page.text })');
  const overflow = failure(400, { code: 'context_length_exceeded', message: 'Too long' });
  const { agent, requests } = await agentOn([plan, overflow, done], {
    tools: { read: recording(page).tool, save: save.tool },
  });
  expect((await agent.run('Save it')).status).toBe('done');
  expect(save.calls[0].text.length).toBe(5e6);
  const [, first, second] = requests.map(({ body }) => body.messages.at(-1).content);
  expect(first.length).toBeLessThan(120_100);
  expect(second.length).toBeLessThan(first.length / 4);
  expect(second).toMatch(/characters omitted.*"image":"iVBO/);
});

test('a server that silently cuts the prompt is warned of', async () => {
  const warn = vi.spyOn(console, 'warn').mockImplementation(() => {});
  const { agent } = await agentOn([completion(done, { usage: { prompt_tokens: 4096, completion_tokens: 20 } })]);
  await agent.run('word '.repeat(3000));
  expect(warn).not.toHaveBeenCalled();
  const run = await agent.run('word '.repeat(9000));
  expect(warn.mock.calls).toEqual([[expect.stringMatching(/probably cut.*OLLAMA_CONTEXT_LENGTH/)]]);
  expect(JSON.stringify(await eventsOf(agent, run.id))).toContain('probably cut');
});

test.each([
  ['no quota', failure(429, { type: 'insufficient_quota', message: 'Try later' })],
  ['a wait of a day', failure(429, { message: 'Slow down' }, { 'retry-after': '86400' })],
])('%s blocks after one call, and resume carries on', async (_, reply) => {
  const { agent, requests } = await agentOn([reply, done]);
  const run = await agent.run('Go');
  expect([run.requests[0].kind, requests.length]).toEqual(['blocked', 1]);
  expect((await agent.resume(run.id)).status).toBe('done');
});

test('a passing 429 is retried, no earlier than it asks', async () => {
  const { agent } = await agentOn([failure(429, { message: 'Quota exceeded' }, { 'retry-after': '1' }), done]);
  const run = await agent.run('Go');
  const events = await eventsOf(agent, run.id);
  const [failed, backoff] = ['ask.ended', 'backoff.started'].map((type) => events.find((event) => event.type === type));
  expect(run.status).toBe('done');
  expect(backoff.dueAt - failed.at).toBeGreaterThanOrEqual(1000);
});

test('a refusal aborts the run', async () => {
  const { agent } = await agentOn([completion(null, { message: { refusal: 'I will not' } })]);
  expect((await agent.run('Go')).reason).toEqual({ code: 'refused', message: expect.stringContaining('I will not') });
});

async function judge(script) {
  const { baseURL, requests } = await chatServer(script);
  return { model: openaiModel({ model: 'cheap', baseURL }), asked: requests };
}

test('error text that comes back unflagged is caught by the observer', async () => {
  const { model, asked } = await judge([{ analysis: '', ok: false, objection: 'No issue was made.' }]);
  const plan = planReply('await file({}, { expect: "An issue number" })');
  const giveUp = '<impossible>No owner</impossible>';
  const options = { tools: { file: recording('owner is required').tool }, observer: modelObserver(model) };
  const { agent, requests } = await agentOn([plan, giveUp], options);
  expect(await agent.run('File it')).toMatchObject({
    steps: [{ status: 'unexpected' }],
    replans: [{ trigger: 'observer-dissent' }],
  });
  expect(asked[0].prompt).toMatch(/An issue number[\s\S]*owner is required/);
  expect(requests[1].prompt).toContain('No issue was made.');
});

test('a claim with no steps behind it shows no calls, and the verifier sends it back', async () => {
  const unchecked = await agentOn([answerReply('sent')]);
  expect(await unchecked.agent.run('Send it')).toMatchObject({ answer: 'sent', steps: [], usage: { toolCalls: 0 } });

  const { model } = await judge(({ body }) => ({
    ok: body.messages[1].content.includes('succeeded'),
    objection: 'Nothing was sent.',
  }));
  const script = [answerReply('sent'), planReply('return await search({})'), answerReply('sent')];
  const { agent, requests } = await agentOn(script, { verifier: modelVerifier(model) });
  expect(await agent.run('Send it')).toMatchObject({ status: 'done', usage: { toolCalls: 1 } });
  expect(requests[1].prompt).toContain('Nothing was sent.');
});

test('in an incremental run each prompt extends the last, through a failure too', async () => {
  const broken = defineTool({
    description: 'Fails',
    input: z.object({}),
    effect: 'read',
    execute: () => Promise.reject(new Error('No such file')),
  });
  const script = [
    planReply('return await search({})'),
    planReply('return await broken({})'),
    planReply('return await search({ q: "b" })'),
    done,
  ];
  const { agent, requests } = await agentOn(script, {
    mode: 'incremental',
    tools: { search: recording('found').tool, broken },
  });
  expect((await agent.run('Go')).status).toBe('done');
  expect(requests.slice(1).map(({ prompt }, i) => prompt.startsWith(requests[i].prompt))).toEqual([true, true, true]);
  expect(requests[2].prompt).toContain('No such file');
});
