import { tool } from 'ai';
import { expectTypeOf } from 'vitest';
import { z } from 'zod';
import * as mini from 'zod/mini';
import { z as z3 } from 'zod/v3';
import type { JsonObject } from '../../machines/json.js';
import { aiSdkTools } from '../../src/tools/ai-sdk.js';
import { defineTool } from '../../src/tools/define.js';
import type { Tool } from '../../src/tools/tool.js';

declare const find: (key: string) => Promise<{ id: string } | undefined>;
const base = { description: 'A tool', effect: 'write' } as const;

const book = defineTool({
  description: 'Book one seat',
  input: z.object({ offerId: z.string(), seats: z.number().default(1), day: z.string().transform((s) => s.length) }),
  effect: 'write',
  execute: async (input, { key }) => {
    expectTypeOf(input).toEqualTypeOf<{ offerId: string; seats: number; day: number }>();
    return { id: key };
  },
  check: (output, input) => output.id === input.offerId || 'Another offer was booked',
  reconcile: async (_input, { key }) => {
    const output = await find(key);
    return output ? { happened: true, output } : { happened: false };
  },
  undo: (output, { input }) => {
    expectTypeOf(output).toEqualTypeOf<{ id: string }>();
    expectTypeOf(input.seats).toBeNumber();
  },
});

const declared = defineTool({
  ...base,
  input: mini.object({ url: mini.string() }),
  output: z.object({ total: z.number() }),
  execute: async ({ url }) => (await fetch(url)).json(),
  undo: (output) => expectTypeOf(output).toEqualTypeOf<{ total: number }>(),
});

const older = defineTool({
  ...base,
  input: z3.object({ n: z3.number() }),
  execute: ({ n }) => expectTypeOf(n).toBeNumber(),
});

const plain = defineTool({
  ...base,
  input: { type: 'object', properties: { n: { type: 'number' } }, required: ['n'] },
  output: { type: 'string' },
  execute: (input) => String(expectTypeOf(input).toEqualTypeOf<JsonObject>()),
  undo: (output) => expectTypeOf(output).toBeString(),
});

const annotated = defineTool({ ...base, input: { type: 'object' }, execute: ({ n }: { n: number }) => n + 1 });

const spread = defineTool({ ...book, risk: 'high' });
const wrapped = defineTool({ ...book, execute: ({ offerId }) => ({ id: offerId }) });
const rechecked = defineTool({ ...declared, check: ({ total }) => total > 0 || 'Nothing to pay' });

export const tools: Record<string, Tool> = { book, declared, older, plain, annotated, spread, wrapped, rechecked };

// @ts-expect-error: `effect` is required
defineTool({ description: 'A tool', input: z.object({}), execute: () => 1 });
// @ts-expect-error: the input has no such field
defineTool({ ...base, input: z.object({ a: z.string() }), execute: ({ b }) => b });
// @ts-expect-error: the annotation contradicts the schema
defineTool({ ...base, input: z.object({ a: z.string() }), execute: ({ a }: { a: number }) => a });
// @ts-expect-error: a check that fails must say why
defineTool({ ...base, input: z.object({}), execute: () => 1, check: () => false });
// @ts-expect-error: `reconcile` must find what `execute` returns
defineTool({ ...base, input: z.object({}), execute: () => 1, reconcile: () => ({ happened: true, output: 'one' }) });

const weather = tool({
  inputSchema: z.object({ city: z.string() }),
  execute: async ({ city }) => ({ city, celsius: 21 }),
});
const streamed = tool({
  inputSchema: z.object({}),
  async *execute() {
    yield { done: true };
  },
});
export const adapted: Record<string, Tool> = aiSdkTools(
  { weather, streamed, ask: tool({ inputSchema: z.object({}), outputSchema: z.string() }) },
  {
    weather: {
      effect: 'read',
      check: (output, input) => (output.celsius < 60 && output.city === input.city) || 'Wrong',
    },
    streamed: { check: ({ done }) => done || 'Not done' },
    ask: false,
  },
);
// @ts-expect-error: there is no such tool
aiSdkTools({ weather }, { wether: false });
