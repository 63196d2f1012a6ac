import { createAgent, defineTool, type Json, type ToolContext } from 'planchart';
import { expectTypeOf } from 'vitest';
import * as z from 'zod';

type Session = { user: string };

const refund = defineTool({
  description: 'Refunds an order',
  input: z.object({ order: z.string() }),
  effect: 'write',
  retry: { maxAttempts: 1 },
  execute: (_, { context }: ToolContext<Session>) => ({ by: context.user }),
  preview(_, { context }) {
    expectTypeOf(context).toEqualTypeOf<Session>();
    return context.user;
  },
  reconcile(_, { context }) {
    expectTypeOf(context).toEqualTypeOf<Session>();
    return undefined;
  },
  undo(output, { context }) {
    expectTypeOf(output).toEqualTypeOf<{ by: string }>();
    expectTypeOf(context).toEqualTypeOf<Session>();
  },
});
const render = defineTool({
  description: 'Starts a render',
  input: z.object({}),
  output: z.object({ url: z.string() }),
  effect: 'write',
  execute: (_, { suspend }) => suspend({ timeoutMs: 1000 }),
  undo: (output) => expectTypeOf(output).toEqualTypeOf<{ url: string }>(),
});
const tools = { refund, render };

// A context may hold more than a tool needs, and be made asynchronously.
const plain = createAgent({ tools, context: async () => ({ user: 'ana', token: 't' }) });
const typed = createAgent({
  tools,
  context: (meta) => ({ user: String(meta) }),
  instructions: (meta) => `Serve ${meta}.`,
  output: z.object({ cents: z.string().transform(Number) }),
});
createAgent({ tools: { render } });
// @ts-expect-error: a tool needs a context
createAgent({ tools });
// @ts-expect-error: a tool needs a user that is a string
createAgent({ tools, context: async () => ({ user: 1 }) });

expectTypeOf((await plain.run('Go')).answer).toEqualTypeOf<Json | undefined>();
expectTypeOf((await plain.run('Go', { output: z.number() })).answer).toEqualTypeOf<number | undefined>();
expectTypeOf((await typed.run('Go', { output: z.boolean() })).answer).toEqualTypeOf<boolean | undefined>();
for (const run of [
  await typed.run('Go', { thread: 't', pauseAfterMs: 1, attachments: [{ mediaType: 'image/png', data: 'aGk=' }] }),
  await typed.resume('a'),
  await typed.respond('a', 'r', { type: 'result', output: 1 }),
  await typed.steer('a', 'Stop'),
  await typed.fork('a', { before: 's1' }),
  await typed.get('a'),
  ...(await typed.recover()),
]) {
  if (run.status === 'done') expectTypeOf(run.answer).toEqualTypeOf<{ cents: number }>();
}

// @ts-expect-error: a fork needs its point
typed.fork('a', {});
// @ts-expect-error: a run that exists has its thread
typed.resume('a', { thread: 't' });
