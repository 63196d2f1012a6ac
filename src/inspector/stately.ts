import { once } from 'node:events';
import type { ServerResponse } from 'node:http';
import pTimeout from 'p-timeout';
import type { AnyActorRef, AnyMachineSnapshot, InspectionEvent } from 'xstate';
import { harmless } from '../agent/listeners.js';
import { aBoolean, checkOptions } from '../option-rules.js';
import { aPort, send, serveLoopback } from './loopback.js';
import { smallEvent, smallSnapshot } from './stately-events.js';
import { bridgePage } from './stately-page.js';

export interface StatelyOptions {
  /** Also sends the goal, plans, and tool inputs and outputs to the third party's page. Default: false. */
  payloads?: boolean | undefined;
  /** The bridge's port. Default: a free one. */
  port?: number | undefined;
  /** The inspector's page. Default: https://stately.ai/inspect. */
  url?: string | undefined;
}

export interface StatelyInspector {
  /** For `agent.run(goal, { inspect })` or `createActor(agent.machine, { inspect })`. */
  inspect(event: InspectionEvent): void;
  /** The bridge, on 127.0.0.1. Nothing is sent anywhere until it is opened. */
  url: string;
  close(): Promise<void>;
}

/** One event for a page, with the definition of its chart, which the page must be given first. */
type Message = { definition: { text: string }; text: string };

/** How much is kept for a page that is opened late, and how far a page may fall behind before it is dropped. */
const historyChars = 4_000_000;
const backlogBytes = 32_000_000;
const flushMs = 3000;

function broadcaster() {
  const history = new Set<Message>();
  let chars = 0;
  const pages = new Map<ServerResponse, WeakSet<object>>();

  function tell(page: ServerResponse, { definition, text }: Message): void {
    const known = pages.get(page);
    page.write(known?.has(definition) ? text : definition.text + text);
    known?.add(definition);
    if (page.writableLength > backlogBytes) page.destroy();
  }

  return {
    publish(message: Message): void {
      history.add(message);
      chars += message.text.length;
      for (const oldest of history) {
        if (chars <= historyChars) break;
        history.delete(oldest);
        chars -= oldest.text.length;
      }
      for (const page of pages.keys()) tell(page, message);
    },
    join(page: ServerResponse): void {
      page.writeHead(200, { 'content-type': 'text/event-stream' }).flushHeaders();
      pages.set(page, new WeakSet());
      page.on('close', () => pages.delete(page));
      for (const message of history) tell(page, message);
    },
    /** Gives the pages a moment to take in what is left. */
    async end(): Promise<void> {
      const ended = Array.from(pages.keys(), (page) => once(page.end(), 'close'));
      pages.clear();
      await pTimeout(Promise.allSettled(ended), { milliseconds: flushMs, message: false });
    },
  };
}

/** Shows runs in Stately's inspector, a page that a third party hosts. It never keeps the process alive. */
export async function statelyInspector(options: StatelyOptions = {}): Promise<StatelyInspector> {
  checkOptions('statelyInspector', options, {
    payloads: aBoolean,
    port: aPort,
    url: ['an http or https URL', (value) => /^https?:/.test(String(value)) && URL.canParse(String(value))],
  });
  const { payloads = false, port = 0, url: hosted = 'https://stately.ai/inspect' } = options;
  const { createInspector } = await import('@statelyai/inspect');
  const pages = broadcaster();
  const bridge = await serveLoopback('statelyInspector', port, {
    'GET /': (response) => send(response, 'text/html', bridgePage(hosted)),
    'GET /events': pages.join,
  });
  bridge.server.unref().on('connection', (socket) => socket.unref());

  function senderFor(actor: AnyActorRef) {
    const definition = { text: '' };
    const forward = (event: object) => {
      const text = `data: ${JSON.stringify({ ...event, rootId: actor.sessionId })}\n\n`;
      if (definition.text) pages.publish({ definition, text });
      else definition.text = text;
    };
    // The default depth cuts the definition short.
    const sender = createInspector({ send: forward }, { serializationDepthLimit: 50 });
    sender.actor(actor, { status: 'active', context: {} });
    return sender;
  }

  const senders = new WeakMap<object, ReturnType<typeof senderFor>>();
  const inspect = (event: InspectionEvent): void => {
    if (event.type === '@xstate.actor' || event.type === '@xstate.action') return;
    const actor = event.actorRef as AnyActorRef & { logic?: { states?: object } };
    // The actors that a chart invokes have no states to draw, and their events are whole jobs.
    if (!actor.logic?.states) return;
    const sender = senders.get(actor) ?? senderFor(actor);
    senders.set(actor, sender);
    const cause = smallEvent(event.event, payloads);
    if (event.type === '@xstate.event') return sender.event(actor, cause);
    // Only a microstep shows a state that is left at once, such as `observing`.
    sender.snapshot(actor, smallSnapshot(event.snapshot as AnyMachineSnapshot, payloads), {
      event: { type: cause.type },
    });
  };

  return {
    inspect: harmless('The Stately bridge', inspect),
    url: bridge.url,
    async close() {
      await pages.end();
      await bridge.close();
    },
  };
}
