import { dynamicTool, jsonSchema, tool, zodSchema } from 'ai';
import { createAgent } from 'planchart';
import { aiSdkTools } from 'planchart/ai-sdk';
import { scriptedPlanner } from 'planchart/testing';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { z as z3 } from 'zod/v3';

const city = z.object({ city: z.string() });
const cityJson = { type: 'object', properties: { city: { type: 'string' } }, required: ['city'] };
const weather = tool({ description: 'Weather', inputSchema: city, execute: ({ city }) => `Sun in ${city}` });
const context = (signal = new AbortController().signal) => ({ key: 'k1', signal, attempt: 1, requestReplan() {} });

test.each([
  ['zod', city],
  ['zod 3', z3.object({ city: z3.string() })],
  ['zodSchema()', zodSchema(city)],
  ['jsonSchema()', jsonSchema(cityJson)],
  ['a deferred jsonSchema()', jsonSchema(() => cityJson)],
  ['a lazy schema', () => zodSchema(city)],
])('a tool with %s is described, checked and run', async (_name, inputSchema) => {
  const { one } = aiSdkTools({ one: tool({ ...weather, inputSchema }) });
  expect(one.input.jsonSchema).toMatchObject(cityJson);
  expect((await one.input.validate({ city: 1 })).issues).toMatchObject([{ path: ['city'] }]);
  const { value } = await one.input.validate({ city: 'Porto' });
  expect(await one.execute(value, context())).toBe('Sun in Porto');
});

test("a schema's own validate decides, and its value is what runs", async () => {
  const validate = ({ city }) =>
    city ? { success: true, value: { city: city.trim() } } : { success: false, error: new Error('No city') };
  const { one } = aiSdkTools({ one: tool({ ...weather, inputSchema: jsonSchema(cityJson, { validate }) }) });
  expect(await one.input.validate({ city: ' Porto ' })).toEqual({ value: { city: 'Porto' } });
  expect(await one.input.validate({})).toEqual({ issues: [{ path: [], message: 'No city' }] });
});

test('a tool is a write unless it or an override says otherwise', () => {
  const tools = aiSdkTools(
    {
      plain: weather,
      safe: tool({ ...weather, replay: 'safe' }),
      risky: tool({ ...weather, needsApproval: true }),
      sometimes: tool({ ...weather, needsApproval: () => false }),
      read: weather,
      hidden: tool({ inputSchema: city }),
    },
    { read: { effect: 'read' }, risky: { risk: undefined }, hidden: false },
  );
  expect(Object.entries(tools).map(([name, { effect, risk }]) => `${name} ${effect} ${risk}`)).toEqual([
    'plain write medium',
    'safe idempotent medium',
    'risky write high',
    'sometimes write high',
    'read read low',
  ]);
});

test('a tool gets the key, the signal and its context', async () => {
  const echo = dynamicTool({
    description: ({ context }) => `For ${context.user}`,
    inputSchema: city,
    execute: (_, options) => options,
  });
  const tools = aiSdkTools({ echo }, { echo: { context: { user: 'u1' } } });
  const given = context();
  expect(tools.echo.description).toBe('For u1');
  const options = await tools.echo.execute({}, given);
  expect(options).toMatchObject({ toolCallId: 'k1', messages: [], context: { user: 'u1' } });
  expect(options.abortSignal).toBe(given.signal);
});

test('a streaming tool gives its last result, and is stopped by an abort', async () => {
  const seen = [];
  async function* execute() {
    try {
      for (const state of ['loading', 'done']) yield state;
      seen.push('finished');
    } finally {
      seen.push('closed');
    }
  }
  const { stream } = aiSdkTools({ stream: tool({ inputSchema: city, execute }) });
  expect(await stream.execute({}, context())).toBe('done');
  await expect(stream.execute({}, context(AbortSignal.abort(new Error('stop'))))).rejects.toThrow('stop');
  expect(seen).toEqual(['finished', 'closed', 'closed']);
});

test.each([
  [{ ask: tool({ inputSchema: city }) }, {}, /"ask" has no "execute".*\{ ask: false \}/],
  [
    { late: tool({ ...weather, inputSchema: jsonSchema(Promise.resolve(cityJson)) }) },
    {},
    /"late": its JSON Schema is a promise/,
  ],
  [{ weather }, { wether: {} }, /"wether", which is not a tool. Use one of: weather/],
  [{ weather }, { weather: { efect: 'read' } }, /"weather": "efect" is not a field/],
  [weather, {}, /takes tools by name/],
])('what cannot work is refused with the way out: %#', (tools, overrides, message) => {
  expect(() => aiSdkTools(tools, overrides)).toThrow(message);
});

test('in a run, arguments that come from a step pass the check, and bad ones are repaired before anything runs', async () => {
  const tools = aiSdkTools({ weather: tool({ ...weather, inputSchema: zodSchema(city) }) });
  const call = (id, city) => ({ id, tool: 'weather', args: { city } });
  const good = { steps: [call('a', 'Porto'), call('b', { $from: 'a' })], answer: { $from: 'b' } };
  const run = await createAgent({ tools, planner: scriptedPlanner([{ steps: [call('a', 1)] }, good]) }).run('Go');
  expect(run).toMatchObject({ answer: 'Sun in Sun in Porto', replans: [], usage: { toolCalls: 2 } });
});
