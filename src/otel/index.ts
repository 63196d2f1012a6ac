import { type Context, context, type Tracer, trace } from '@opentelemetry/api';
import type { RunEvent } from '../../machines/run/events.js';
import { aBoolean, aString, checkOptions, type Rule } from '../option-rules.js';
import type { Store } from '../stores/store.js';
import { Memory } from './memory.js';
import { SessionSpans } from './session.js';

export interface OtelOptions {
  /** Default: the global provider's tracer `planchart`. */
  tracer?: Tracer;
  /** The agent's name, in `gen_ai.agent.name` and the name of each run's span. */
  name?: string;
  /** Also records goals, prompts, replies, arguments, outputs and error messages. Default: false. */
  content?: boolean;
  /** The parent of each run's span. Default: the context that is active when the run starts or resumes. */
  parent?: Context;
  /** The agent's store, read for the tools' names when a run that another process began is resumed. */
  store?: Pick<Store, 'read'>;
}

export interface OtelListener {
  /** Returns a promise only while it reads the store. */
  (event: RunEvent, runId: string): void | Promise<void>;
  /** Ends the spans of runs that are still going or stopped without a last event, and forgets every run. */
  close(): Promise<void>;
}

/** A run may wait for ever, or be finished elsewhere, so only the latest are remembered. */
const maxIdle = 1000;
/** A session whose store failed has no last event. Past this many, the oldest is taken to be one. */
const maxSessions = 10_000;

const having = (method: string) => (value: unknown) => typeof Object(value)[method] === 'function';
const rules: Record<keyof OtelOptions, Rule> = {
  tracer: ["a tracer, such as provider.getTracer('app')", having('startSpan')],
  name: aString,
  content: aBoolean,
  parent: ['a context, such as context.active()', having('getValue')],
  store: ["the agent's store", having('read')],
};

/** A listener for `onEvent` that turns runs into OpenTelemetry spans. It takes the events of a stored journal too. */
export function otelListener(options: OtelOptions = {}): OtelListener {
  checkOptions('otelListener', options, rules);
  const { tracer = trace.getTracer('planchart'), name, content = false, store } = options;
  const sessions = new Map<string, { spans: SessionSpans; memory: Memory }>();
  const idle = new Map<string, Memory>();
  /** Events wait their turn behind a read of the store, so that an inner run still finds its outer one. */
  let backlog: Promise<void> | undefined;

  function keepIdle(runId: string, memory: Memory): void {
    idle.set(runId, memory);
    if (idle.size > maxIdle) idle.delete(idle.keys().next().value as string);
  }

  function end(runId: string, status: Parameters<SessionSpans['end']>[0]): void {
    const open = sessions.get(runId);
    if (!open) return;
    sessions.delete(runId);
    open.spans.end(status);
    if (status !== 'done' && status !== 'aborted') keepIdle(runId, open.memory);
  }

  function begin(event: RunEvent, runId: string, active: Context) {
    const memory = (event.type !== 'run.started' && idle.get(runId)) || new Memory(content);
    idle.delete(runId);
    const slash = runId.lastIndexOf('/');
    const outer = slash < 0 ? undefined : sessions.get(runId.slice(0, slash));
    const stepId = runId.slice(slash + 1);
    const settings = { tracer, content, name: outer ? outer.memory.tools.get(stepId) : name };
    const open = {
      memory,
      spans: new SessionSpans(settings, memory, runId, event, outer?.spans.contextOf(stepId) ?? active),
    };
    sessions.set(runId, open);
    if (sessions.size > maxSessions) end(sessions.keys().next().value as string, 'interrupted');
    return open;
  }

  function record(event: RunEvent, runId: string, active: Context): void {
    if (event.type === 'run.started' || event.type === 'run.resumed') end(runId, 'interrupted');
    const { spans, memory } = sessions.get(runId) ?? begin(event, runId, active);
    memory.note(event);
    spans.record(event);
    if (event.type === 'run.ended') end(runId, event.status);
    if (event.type === 'run.waiting' || event.type === 'run.paused') {
      end(runId, event.type === 'run.waiting' ? 'waiting' : 'paused');
    }
  }

  const hasGap = ({ type, seq }: RunEvent, runId: string) =>
    store && type === 'run.resumed' && (sessions.get(runId)?.memory ?? idle.get(runId))?.seq !== seq - 1;

  async function readEarlier({ seq }: RunEvent, runId: string): Promise<void> {
    const memory = new Memory(content);
    for (const event of (await store?.read(runId))?.slice(0, seq - 1) ?? []) memory.note(event);
    end(runId, 'interrupted');
    keepIdle(runId, memory);
  }

  function listener(event: RunEvent, runId: string): void | Promise<void> {
    const active = options.parent ?? context.active();
    if (!backlog && !hasGap(event, runId)) return record(event, runId, active);
    const turn = Promise.resolve(backlog)
      .then(() => (hasGap(event, runId) ? readEarlier(event, runId) : undefined))
      .finally(() => record(event, runId, active));
    const release = () => {
      if (backlog === settled) backlog = undefined;
    };
    const settled = turn.then(release, release);
    backlog = settled;
    return turn;
  }

  async function close(): Promise<void> {
    await backlog;
    for (const runId of [...sessions.keys()].reverse()) end(runId, 'interrupted');
    idle.clear();
  }

  return Object.assign(listener, { close });
}
