import { useChat } from '@ai-sdk/react';
import { DefaultChatTransport } from 'ai';
import type { RunDataParts } from 'planchart/ai-sdk';
import { createRoot } from 'react-dom/client';
import type { Conversation, Message } from './routes.js';

const names = { ana: 'Ana', ben: 'Ben' };
const user = new URLSearchParams(location.search).get('user') === 'ben' ? 'ben' : 'ana';
const headers = { 'x-user': user };
const { messages: past, unfinished }: Conversation = await (await fetch('/api/chat', { headers })).json();

// The server has the conversation, so the page sends only what is new: a message, or a verdict on a request.
const transport = new DefaultChatTransport<Message>({
  headers,
  prepareSendMessagesRequest({ messages, body = {} }) {
    const { id, role, parts } = messages.at(-1) as Message;
    if (role === 'assistant') return { api: `/api/runs/${id}`, body };
    return { body: { text: parts.map((part) => (part.type === 'text' ? part.text : '')).join('') } };
  },
  prepareReconnectToStreamRequest: () => ({ api: `/api/runs/${unfinished}` }),
});

type Decide = (requestId: string, approved: boolean) => void;

function RequestCard({ request, decide }: { request: RunDataParts['request']; decide?: Decide }) {
  if (request.kind !== 'approval') return <p className="request">{request.message}</p>;
  return (
    <div className="request">
      <p>{request.calls.map(({ preview, tool }) => preview ?? tool).join(', ')}?</p>
      {request.open ? (
        <p>
          <button type="button" disabled={!decide} onClick={() => decide?.(request.id, true)}>
            Approve
          </button>
          <button type="button" className="plain" disabled={!decide} onClick={() => decide?.(request.id, false)}>
            Reject
          </button>
        </p>
      ) : (
        <p className="note">{request.response === 'approve' ? 'Approved' : 'Not approved'}</p>
      )}
    </div>
  );
}

function Part({ part, decide }: { part: Message['parts'][number]; decide?: Decide }) {
  switch (part.type) {
    case 'text':
      return <p className="text">{part.text}</p>;
    case 'data-step':
      return <p className="note">{[part.data.tool, part.data.error ?? part.data.status].join(': ')}</p>;
    case 'data-request':
      return <RequestCard request={part.data} decide={decide} />;
    case 'data-result':
      if (!part.data.reason) return null;
      return (
        <p className="text">
          {part.data.reason.code === 'rejected' ? 'All right, I have left it.' : part.data.reason.message}
        </p>
      );
    default:
      return null;
  }
}

function Chat() {
  const { messages, sendMessage, status, error } = useChat<Message>({
    messages: past,
    transport,
    resume: !!unfinished,
  });
  const isBusy = status === 'submitted' || status === 'streaming';
  const last = messages.at(-1);
  const isAsking = last?.parts.some(
    (part) => part.type === 'data-request' && part.data.kind === 'approval' && part.data.open,
  );
  // With no message, `useChat` carries on the assistant's last one.
  const decide: Decide = (requestId, approved) => sendMessage(undefined, { body: { requestId, approved } });
  return (
    <main>
      <header>
        <h1>Your orders</h1>
        <nav aria-label="User">
          {Object.entries(names).map(([id, name]) => (
            <a key={id} href={`?user=${id}`} aria-current={id === user ? 'page' : undefined}>
              {name}
            </a>
          ))}
        </nav>
      </header>
      <div role="log" aria-busy={isBusy}>
        <div>
          {messages.length === 0 && <p className="note">Try “What have I ordered?”, then “Cancel the second one”.</p>}
          {messages.map((message) => (
            <article key={message.id} className={message.role}>
              {message.parts.map((part, index) => (
                <Part key={index} part={part} decide={message === last && !isBusy ? decide : undefined} />
              ))}
            </article>
          ))}
          {error && <p role="alert">{error.message} Reload the page to carry on.</p>}
        </div>
      </div>
      <form action={(form) => void sendMessage({ text: String(form.get('text')) })}>
        <input name="text" aria-label="Message" placeholder={`Write as ${names[user]}`} autoComplete="off" required />
        <button type="submit" disabled={isBusy || isAsking}>
          Send
        </button>
      </form>
    </main>
  );
}

createRoot(document.getElementById('root') as HTMLElement).render(<Chat />);
