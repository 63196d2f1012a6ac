import fc from 'fast-check';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { readDecision, writeStep } from '../../src/models/reply.js';
import { UnreadableReply } from '../../src/models/roles.js';
import { finished, spec } from './asking.js';
import { answerReply, planReply, step } from './chat-server.js';

const node = z.object({
  size: z.number(),
  get children() {
    return z.array(node);
  },
});
const input = z.object({
  count: z.int(),
  limit: z.number().nullable(),
  zip: z.string(),
  on: z.boolean(),
  to: z.array(z.string()),
  seats: z.record(z.string(), z.number()),
  pair: z.tuple([z.string(), z.number()]),
  tree: node,
  'a/b': z.string(),
  extra: z.unknown(),
});
const request = { tools: [spec('send', z.toJSONSchema(input))], steps: [finished('s0', 1)] };

const read = (reply) => readDecision(JSON.stringify(reply), request);
const argsOf = (args) => read(planReply(step('s1', 'send', args))).steps[0].args;

function problemsOf(reply) {
  try {
    return expect.unreachable(JSON.stringify(read(reply)));
  } catch (error) {
    expect(error).toBeInstanceOf(UnreadableReply);
    expect(error.text).toBe(JSON.stringify(reply));
    return error.problems;
  }
}

test('a full reply becomes a plan', () => {
  const details = {
    description: 'Send',
    dependsOn: ['s0'],
    expect: 'Sent',
    files: ['a.txt'],
    risk: 'high',
    again: true,
  };
  const args = {
    'to/1': ['from', 's0/mail'],
    'to/0': 'a@b.c',
    zip: ['template', 'PT-{{s0}}'],
    count: ['derive', 'how many'],
  };
  expect(read({ ...planReply(step('s1', 'send', args, details)), analysis: 'Why', undo: ['s0'] })).toEqual({
    analysis: 'Why',
    undo: ['s0'],
    steps: [
      {
        id: 's1',
        tool: 'send',
        args: { to: ['a@b.c', { $from: 's0/mail' }], zip: { $template: 'PT-{{s0}}' }, count: { $derive: 'how many' } },
        ...details,
      },
    ],
  });
});

test.each([
  [{ steps: [{ id: 's1', tool: 'send', files: null }], note: 'hi' }, { steps: [{ id: 's1', tool: 'send', args: {} }] }],
  [{ outcome: 'question', message: 'When?' }, { question: 'When?' }],
  [{ outcome: 'impossible', message: 'No tool' }, { impossible: 'No tool' }],
  [
    { outcome: 'plan', undo: ['s0'] },
    { steps: [], undo: ['s0'] },
  ],
  [answerReply('Use {{s0}}'), { steps: [], answer: 'Use {{s0}}' }],
  [answerReply(0), { steps: [], answer: 0 }],
  [answerReply({ $from: 's0' }), { steps: [], answer: { $literal: { $from: 's0' } } }],
])('%j is read', (reply, decision) => {
  expect(read(reply)).toEqual(decision);
});

test('an answer that comes with steps is dropped, and the steps are kept', () => {
  const reply = { ...answerReply('Sent'), steps: [step('s1', 'send')] };
  expect(read(reply)).toEqual({ steps: [{ id: 's1', tool: 'send', args: {} }] });
});

test.each([
  ['text for a number', { count: '12', limit: 'null', on: 'true' }, { count: 12, limit: null, on: true }],
  ['text that is no number', { count: 'twelve' }, { count: 'twelve' }],
  ['digits for a string', { zip: '1200', extra: '7' }, { zip: '1200', extra: '7' }],
  ['JSON for a string', { zip: ['json', '1.50'], 'to/0': ['json', '"Lisbon"'] }, { zip: '1.50', to: ['Lisbon'] }],
  [
    'numbers that JavaScript would round',
    { count: ['json', '12345678901234567891'], extra: ['json', '[812345678901234567, 0.1234567890123456789, 1e21]'] },
    { count: '12345678901234567891', extra: ['812345678901234567', '0.1234567890123456789', 1e21] },
  ],
  ['a JSON string', { zip: ['json', '"{{s0}}"'] }, { zip: '{{s0}}' }],
  ['values that were not written as strings', { count: ['json', 3], zip: ['text', 12] }, { count: 3, zip: '12' }],
  ['numeric keys of a record', { 'seats/0': '1', 'seats/4000000000': '2' }, { seats: { 0: 1, 4000000000: 2 } }],
  ['a tuple', { 'pair/0': '1', 'pair/1': '2' }, { pair: ['1', 2] }],
  ['a recursive schema', { 'tree/children/0/size': '2' }, { tree: { children: [{ size: 2 }] } }],
  ['names with a slash', { 'a/b': 'x', 'extra/c~1d~0': 'y' }, { 'a/b': 'x', extra: { 'c/d~': 'y' } }],
  ['inherited names', { 'constructor/prototype/x': 'y' }, { constructor: { prototype: { x: 'y' } } }],
  ['an operator in a path', { 'extra/$gt': ['from', 's0'] }, { extra: { $gt: { $from: 's0' } } }],
  ['JSON that holds a marker', { extra: ['json', '[{"$from":"s0"}]'] }, { extra: { $literal: [{ $from: 's0' }] } }],
  ['text with braces of its own', { zip: 'Hi {{name}}' }, { zip: 'Hi {{name}}' }],
  [
    'a reference in braces',
    { zip: ['from', '{{s0/a}}'], count: ['template', '{{s0}}'] },
    { zip: { $from: 's0/a' }, count: { $from: 's0' } },
  ],
])('arguments are read as meant: %s', (_, args, expected) => {
  expect(argsOf(args)).toEqual(expected);
});

test.each([
  [{ '__proto__/admin': 'yes' }, 'reserved name __proto__'],
  [{ 'extra/$from': 's0' }, 'reserved name $from'],
  [{ 'to/4000000000': 'x' }, 'numbered from 0 with no gaps'],
  [{ [`extra${'/a'.repeat(100_000)}`]: 'x' }, 'levels deep'],
  [{ extra: ['json', `${'['.repeat(100_000)}${']'.repeat(100_000)}`] }, 'levels deep'],
  [{ extra: ['json', "{'a': 1}"] }, 'not valid JSON'],
  [{ to: ['json', '[]'], 'to/0': 'x' }, 'overlaps'],
  [{ 'to/0': 'x', to: ['json', '[]'] }, 'overlaps'],
  [{ 'to//0': 'x' }, 'empty name'],
  [{ zip: 'Dear {{s0/name}}' }, 'Use kind "template"'],
  [{ zip: ['from', 3] }, 'must be a string'],
])('a faulty argument is refused (%#)', (args, problem) => {
  const problems = problemsOf(planReply(step('s1', 'send', args)));
  expect(problems).toEqual([expect.stringContaining(problem)]);
  expect(problems[0]).toMatch(/^In step "s1", argument .{1,250}$/);
});

test('every misfit is named with its place', () => {
  const steps = [
    { id: 1, tool: 'send', arguments: {} },
    { id: 's2', args: { q: 'x' } },
    step('s3', 'send', { q: ['ref', 's1'] }),
  ];
  expect(problemsOf({ outcome: 'go', steps })).toEqual([
    'outcome must be one of plan, answer, question, impossible, not "go".',
    'steps[0].id must be a JSON string, not 1.',
    expect.stringContaining('steps[0] has no field "arguments"; its fields are id, '),
    'steps[1] lacks "tool".',
    'steps[1].args must be a JSON array, not {"q":"x"}.',
    'steps[2].args[0].kind must be one of text, json, from, template, derive, not "ref".',
  ]);
});

test.each([
  [{ plan: 'first look it up' }, 'lacks "outcome"'],
  [[], 'must be a JSON object'],
  [planReply(), '"steps" must not be empty'],
  [answerReply(' '), 'must hold the answer'],
  [{ outcome: 'question' }, 'must hold text'],
])('%j is no decision', (reply, problem) => {
  expect(problemsOf(reply)).toEqual([expect.stringContaining(problem)]);
});

test('a step shown back to the model reads as the same step', () => {
  const args = {
    to: ['a', { $from: 's0/x' }],
    extra: { 'k/~': { $literal: { $from: 'x' } }, n: [1] },
    zip: { $template: '{{s0}}' },
  };
  const original = { id: 's1', tool: 'send', args, dependsOn: ['s0'] };
  expect(read(planReply(writeStep(original))).steps).toEqual([original]);
});

test('any reply gives a decision or problems, and pollutes nothing', () => {
  const segment = fc.constantFrom(
    '__proto__',
    'constructor',
    'prototype',
    'to',
    'seats',
    'tree',
    '0',
    '1',
    '9999999999',
    '$from',
    'length',
  );
  const arg = fc.record({
    name: fc.array(segment, { minLength: 1, maxLength: 4 }).map((path) => path.join('/')),
    kind: fc.constantFrom('text', 'json', 'from', 'template', 'derive'),
    value: fc.oneof(fc.string(), fc.json(), fc.jsonValue()),
  });
  const plan = fc.array(arg, { maxLength: 4 }).map((args) => planReply({ id: 's1', tool: 'send', args }));
  const seen = new Set();
  const property = fc.property(
    fc.oneof(plan, fc.jsonValue(), fc.record({ outcome: fc.constant('answer'), message: fc.jsonValue() })),
    (reply) => {
      try {
        seen.add(typeof read(reply));
      } catch (error) {
        seen.add(error.name);
      }
    },
  );
  fc.assert(property, { seed: 3, numRuns: 3000 });
  expect(seen).toEqual(new Set(['object', 'UnreadableReply']));
  expect([Object.keys(Object.prototype), Object.keys(Array.prototype), Object.keys(Object)]).toEqual([[], [], []]);
});
