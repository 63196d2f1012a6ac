import { randomBytes } from 'node:crypto';
import { createAgent, modelPlanner, modelVerifier } from 'planchart';
import { openaiModel } from 'planchart/openai';
import { expect, onTestFinished, test, vi } from 'vitest';
import { journalOf, spy } from '../agent/kit.js';
import { modelSaying } from './asking.js';
import { chatServer, failure } from './chat-server.js';

const starting = (hex, size = 300) => Buffer.concat([Buffer.from(hex, 'hex'), randomBytes(size)]);
const newPng = (size?) => starting('89504e470d0a1a0a0000', size).toString('base64');
const png = newPng();
const done = '<answer>Done</answer>';
const look = '<plan>return await look({})</plan>';
const jpeg = starting('ffd8ffe0');
const webp = starting('52494646240100005745425056503820');
const unmarked = randomBytes(90).toString('base64');

test.each([
  ['an MCP block', { text: '', content: [{ type: 'image', mimeType: 'image/png', data: png }] }, 'png', png],
  ['mediaType and data', { mediaType: 'image/gif', data: unmarked }, 'gif', unmarked],
  ['a wrong mediaType', { mediaType: 'image/jpeg', data: png }, 'png', png],
  ['bytes', jpeg, 'jpeg', jpeg.toString('base64')],
  ['bytes in a field', { mediaType: 'image/webp', data: new Uint8Array(webp) }, 'webp', webp.toString('base64')],
  ['a data URL amid text', `See <img src="data:image/png;base64,${png}">, twice: ${png}`, 'png', png],
])("a tool's image, as %s, reaches the planner and the verifier as an image", async (_, output, format, data) => {
  const [model, judge] = [modelSaying(look, done), modelSaying('{"ok":true}')];
  const agent = createAgent({ model, verifier: modelVerifier(judge), tools: { look: spy('read', () => output) } });
  expect(await agent.run('Look', { id: 'r' })).toMatchObject({ answer: 'Done' });
  const files = [{ mediaType: `image/${format}`, data }];
  expect(model.requests[1].messages.at(-1).files).toMatchObject(files);
  for (const request of [model.requests[1], judge.requests[0]]) {
    expect(request.files).toMatchObject(files);
    expect(request.prompt).not.toContain(data.slice(10, 40));
  }
  const traces = (await journalOf(agent, 'r')).flatMap(({ traces = [] }) => traces);
  expect(JSON.stringify(traces)).not.toContain(data.slice(10, 40));
});

test('only the latest images that fit are sent, and the model is told of the others', async () => {
  const images = [newPng(), newPng(), newPng()];
  const outputs = [...images];
  const model = modelSaying(look, look, look, done);
  const planner = modelPlanner(model, { maxImages: 2 });
  await createAgent({ planner, tools: { look: spy('read', () => outputs.shift()) } }).run('Look');
  const reports = model.requests[3].messages.filter(({ role }) => role === 'user').slice(1);
  expect(reports.map(({ files }) => files?.[0].data)).toEqual([undefined, images[1], images[2]]);
  expect(reports.map(({ content }) => content.includes('[1 images omitted]'))).toEqual([true, false, false]);
});

test('an image that is too large, or of a kind that models do not read, is only named', async () => {
  const output = [newPng(4_000_000), { mimeType: 'image/tiff', data: unmarked }];
  const model = modelSaying(done);
  const agent = createAgent({ model, tools: { look: spy('read', () => output) } });
  await agent.run('Look', { plan: { steps: [{ id: 's1', tool: 'look', args: {} }] } });
  const [{ files, prompt }] = model.requests;
  expect(files).toBeUndefined();
  expect(prompt).toMatch(
    /output: \["\[image \w+]",\{"mimeType":"image\/tiff","data":"\[image \w+]"}].*2 images omitted/s,
  );
});

const readsNoImages = (replies) => (request) =>
  JSON.stringify(request.body).includes('"image_url"')
    ? failure(400, { message: 'Invalid content type. image_url is only supported by certain models.' })
    : replies.shift();

test("a model that reads no images goes on without a tool's", async () => {
  const warned = vi.spyOn(console, 'warn').mockImplementation(() => {});
  onTestFinished(() => warned.mockRestore());
  const { baseURL, requests } = await chatServer(readsNoImages([look, done]));
  const agent = createAgent({ model: openaiModel({ baseURL, model: 'm' }), tools: { look: spy('read', () => png) } });
  expect(await agent.run('Look')).toMatchObject({ answer: 'Done' });
  expect(requests.at(-1).prompt).toContain('you cannot see them');
  expect(warned.mock.calls).toEqual([[expect.stringContaining("refused a tool's images")]]);
});
