import { readUIMessageStream, type UIMessage } from 'ai';
import type { Agent, RunResponse, RunSummary } from 'planchart';
import { type RunDataParts, toUIMessageStream, toUIMessageStreamResponse } from 'planchart/ai-sdk';
import * as z from 'zod';
import { users } from './shop.js';

export type Message = UIMessage<unknown, RunDataParts>;

/** What the page starts from. `unfinished` is a run whose message it gets as a stream. */
export interface Conversation {
  messages: Message[];
  unfinished?: string;
}

const turn = z.object({ text: z.string().trim().min(1).max(2000) });
// The page may only say yes or no. Any response would let it edit the plan.
const verdict = z.object({ requestId: z.string(), approved: z.boolean() });

const refuse = (status: number, message: string) => new Response(message, { status });

/** The journal is the only record: there is no table of messages to keep in step with it. */
async function conversationOf(agent: Agent, thread: string): Promise<Conversation> {
  const runs = (await agent.list({ thread, limit: 50 })).reverse();
  const last = runs.at(-1);
  const unfinished = last?.status === 'running' || last?.status === 'paused' ? last.id : undefined;

  async function messagesOf({ id, goal }: RunSummary): Promise<Message[]> {
    const question: Message = { id: `${id}-goal`, role: 'user', parts: [{ type: 'text', text: goal }] };
    if (id === unfinished) return [question];
    const stream = toUIMessageStream(agent.stream({ follow: id }));
    let reply: Message | undefined;
    for await (reply of readUIMessageStream<Message>({ stream }));
    return reply ? [question, reply] : [question];
  }
  return { messages: (await Promise.all(runs.map(messagesOf))).flat(), unfinished };
}

export async function route(agent: Agent, request: Request): Promise<Response> {
  // Stands in for signing in. A real app gets the user from a session, and never takes the page's word for it.
  const user = request.headers.get('x-user') ?? '';
  if (!users.includes(user)) return refuse(401, 'Nobody is signed in.');
  const thread = `shop/${user}`;
  const { pathname } = new URL(request.url);
  const isPost = request.method === 'POST';
  const body: unknown = isPost ? await request.json().catch(() => undefined) : undefined;

  if (pathname === '/api/chat') {
    if (!isPost) return Response.json(await conversationOf(agent, thread));
    const { data } = turn.safeParse(body);
    if (!data) return refuse(400, 'Write a message of up to 2,000 characters.');
    return toUIMessageStreamResponse(agent.stream(data.text, { thread, meta: { user } }));
  }

  const id = /^\/api\/runs\/([\w-]+)$/.exec(pathname)?.[1];
  if (!id || (await agent.store.summary(id))?.thread !== thread) return refuse(404, 'You have no such run.');
  if (!isPost) return toUIMessageStreamResponse(agent.stream({ resume: id }));
  const { data } = verdict.safeParse(body);
  if (!data) return refuse(400, 'Send requestId and approved.');
  const response: RunResponse = { type: data.approved ? 'approve' : 'reject' };
  return toUIMessageStreamResponse(agent.stream({ resume: id, respond: { requestId: data.requestId, response } }));
}
