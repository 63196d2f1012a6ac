import { join } from 'node:path';
import { createAgent } from 'planchart';
import { scriptedPlanner } from 'planchart/testing';
import { describe, expect, test } from 'vitest';
import { answer } from './servers/ledger.mjs';
import { serve } from './servers/serve.js';
import { start } from './servers/start.js';

const id = '812345678901234567';
const headers = { 'content-type': 'text/event-stream' };
// An event's data may take several lines.
const event = (reply) => `data: ${reply.replace(',', ',\r\ndata: ')}\r\n\r\n`;
const accepted = () => new Response(null, { status: 202 });

const overHttp = async (respond) => {
  const { url } = await serve((request, body) => {
    if (request.method !== 'POST') return new Response(null, { status: 405 });
    return answer(body) ? respond(answer(body)) : accepted();
  });
  return { url };
};

const transports = {
  stdio: () => ({ command: process.execPath, args: [join(import.meta.dirname, 'servers/ledger.mjs'), 'stdio'] }),
  'HTTP with JSON': () => overHttp((reply) => new Response(reply, { headers: { 'content-type': 'application/json' } })),
  'HTTP with events': () => overHttp((reply) => new Response(event(reply), { headers })),
  async SSE() {
    const { readable, writable } = new TextEncoderStream();
    const stream = writable.getWriter();
    void stream.write('event: endpoint\ndata: /messages\n\n');
    const { url } = await serve((request, body) => {
      if (request.method === 'GET') return new Response(readable, { headers });
      if (answer(body)) void stream.write(event(answer(body)));
      return accepted();
    });
    return { url, type: 'sse' };
  },
};

async function run(server, tool, args) {
  const { tools } = await start({ mcpServers: { db: await server() } });
  const steps = [
    { id: 'a', tool, args: {} },
    { id: 'b', tool: 'db_update', args },
  ];
  const planner = scriptedPlanner([{ steps, answer: { $from: 'b/text' } }, { impossible: 'Refused' }]);
  return createAgent({ tools, planner, approval: 'never' }).run('Update the record');
}

describe.each(Object.entries(transports))('over %s', (_name, server) => {
  test.each([
    ['db_text', 'a/json'],
    ['db_structured', 'a/json'],
    ['db_create', 'a'],
  ])('long numbers from %s reach the next call digit for digit, with the type that it wants', async (tool, at) => {
    const from = { $from: `${at}/id` };
    const { answer, steps } = await run(server, tool, {
      id: from,
      label: { $template: `/records/{{${at}/id}}/{{${at}/count}}` },
      rate: { $from: `${at}/rate` },
      parent: { ids: [from, { $from: `${at}/count` }], name: from },
    });
    expect(steps.map(({ status }) => status)).toEqual(['succeeded', 'succeeded']);
    expect(answer).toContain(
      `{"id":${id},"label":"/records/${id}/3","rate":0.123456789012345678,"parent":{"ids":[${id},3],"name":"${id}"}}`,
    );
  });
});

test.each([
  ['rate', `would round ${id}`],
  ['small', 'greater than 9007199254740991'],
])('a long id is not sent as "%s", where the server would round it', async (key, cause) => {
  const { status, steps } = await run(transports.stdio, 'db_text', { [key]: { $from: 'a/json/id' } });
  expect([status, steps[1].output]).toEqual(['aborted', undefined]);
  expect(steps[1].errors[0].message).toContain(cause);
});

test('an integer that may be rounded, and a misspelt name, are refused as for any tool', async () => {
  const { tools } = await start({ mcpServers: { db: transports.stdio() } });
  expect(tools.db_update.input.validate({ id: Number(id), lable: 'x' }).issues).toEqual([
    { path: ['lable'], message: expect.stringContaining('"label"') },
    { path: ['id'], message: expect.stringContaining('may have been rounded') },
  ]);
});

test('other text is still no integer', async () => {
  const { tools } = await start({ mcpServers: { db: transports.stdio() } });
  for (const text of ['7', `${id},"admin":true`, `0${id}`]) {
    expect(tools.db_update.input.validate({ id: text }).issues).toMatchObject([{ path: ['id'] }]);
  }
});
