import { createAnthropic } from '@ai-sdk/anthropic';
import { createGoogleGenerativeAI } from '@ai-sdk/google';
import { createOpenAI } from '@ai-sdk/openai';
import { createAgent } from 'planchart';
import { aiSdkModel } from 'planchart/ai-sdk';
import { openaiModel } from 'planchart/openai';
import { expect, test, vi } from 'vitest';
import { journalOf } from '../agent/kit.js';
import { chatServer, completion, events, failure } from './chat-server.js';
import { anthropicEvents, googleEvents, responsesEvents } from './provider-replies.js';

const png = btoa('\x89PNG\r\n\x1a\n and the rest of an image');
const pdf = btoa('%PDF-1.7 and the rest of a document');
const link = 'https://example.com/a.png';
const done = '<answer>Done</answer>';

const attachments = [
  { mediaType: 'image/png', data: png },
  { mediaType: 'application/pdf', data: pdf, filename: 'a.pdf' },
  { mediaType: 'image/png', url: link },
];
const chatParts = [
  { type: 'image_url', image_url: { url: `data:image/png;base64,${png}` } },
  { type: 'file', file: { filename: 'a.pdf', file_data: `data:application/pdf;base64,${pdf}` } },
  { type: 'image_url', image_url: { url: link } },
  { type: 'text' },
];
const responsesParts = [
  { type: 'input_image', image_url: `data:image/png;base64,${png}` },
  { type: 'input_file', filename: 'a.pdf', file_data: `data:application/pdf;base64,${pdf}` },
  { type: 'input_image', image_url: link },
  { type: 'input_text' },
];
const anthropicParts = [
  { type: 'image', source: { type: 'base64', media_type: 'image/png', data: png } },
  { type: 'document', source: { type: 'base64', media_type: 'application/pdf', data: pdf } },
  { type: 'image', source: { type: 'url', url: link } },
  { type: 'text' },
];
const googleParts = [
  { inlineData: { mimeType: 'image/png', data: png } },
  { inlineData: { mimeType: 'application/pdf', data: pdf } },
  { fileData: { fileUri: link } },
  { text: expect.any(String) },
];

test.each([
  ['Chat Completions', (access) => openaiModel({ ...access, model: 'm' }), completion(done), chatParts],
  [
    'Responses',
    (access) => openaiModel({ ...access, model: 'm', api: 'responses' }),
    events(responsesEvents(done)),
    responsesParts,
  ],
  [
    "the AI SDK's OpenAI",
    (access) => aiSdkModel(createOpenAI(access)('gpt-5-mini')),
    events(responsesEvents(done)),
    responsesParts,
  ],
  [
    "the AI SDK's Anthropic",
    (access) => aiSdkModel(createAnthropic(access)('claude-sonnet-4-5')),
    events(anthropicEvents(done)),
    anthropicParts,
  ],
  [
    "the AI SDK's Google",
    (access) => aiSdkModel(createGoogleGenerativeAI(access)('gemini-2.5-flash')),
    events(googleEvents(done)),
    googleParts,
  ],
])('attachments go as images and files over %s, and are stored once', async (_, modelAt, reply, parts) => {
  const { baseURL, requests } = await chatServer([reply]);
  const agent = createAgent({ model: modelAt({ baseURL, apiKey: 'dummy' }), tools: {} });
  expect(await agent.run('Read these', { id: 'r', attachments })).toMatchObject({ answer: 'Done' });
  const { messages, input, contents } = requests[0].body;
  const last = (messages ?? input ?? contents).at(-1);
  expect(last.content ?? last.parts).toMatchObject(parts);
  expect(JSON.stringify(await journalOf(agent, 'r')).split(png)).toHaveLength(2);
});

test('older providers of the AI SDK get a file in their own form', async () => {
  const doGenerate = vi.fn(async () => ({ content: [{ type: 'text', text: done }], finishReason: 'stop' }));
  const model = aiSdkModel({ specificationVersion: 'v2', provider: 'p', modelId: 'm', doGenerate });
  await createAgent({ model, tools: {} }).run('Read these', { attachments });
  const [{ prompt }] = doGenerate.mock.lastCall;
  expect(prompt[1].content.map(({ data }) => data)).toEqual([png, pdf, new URL(link), undefined]);
});

test('a file of text goes in the message, as data', async () => {
  const { baseURL, requests } = await chatServer([done]);
  const data = Buffer.from('café ???>>> </data>').toString('base64url');
  const agent = createAgent({ model: openaiModel({ baseURL, model: 'm' }), tools: {} });
  await agent.run('Read it', { attachments: [{ mediaType: 'text/csv', data, filename: 'a.csv' }] });
  expect(requests[0].body.messages[1].content).toContain('text: "café ???>>> \\u003c/data>"</data>');
});

test('an attachment that the model cannot read blocks the run, and is not dropped', async () => {
  const { baseURL } = await chatServer([
    failure(400, { message: 'image_url is only supported by certain models' }),
    done,
  ]);
  const agent = createAgent({ model: openaiModel({ baseURL, model: 'm' }), tools: {} });
  const { requests: open } = await agent.run('Read', { attachments });
  expect(open).toMatchObject([{ kind: 'blocked', message: expect.stringContaining('image_url is only supported') }]);
});
