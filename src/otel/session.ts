import {
  type Attributes,
  type Context,
  type Span,
  SpanKind,
  SpanStatusCode,
  type Tracer,
  trace,
} from '@opentelemetry/api';
import type { Json } from '../../machines/json.js';
import { builtins } from '../../machines/plan/script.js';
import { addTokens } from '../../machines/run/budget.js';
import type { AskFailure, EventOf, Fault, ModelUsage, Reason, Replan, RunEvent } from '../../machines/run/events.js';
import { toJson } from '../tools/to-json.js';
import type { Memory } from './memory.js';
import { providerAttributes } from './provider.js';

interface Settings {
  tracer: Tracer;
  name: string | undefined;
  content: boolean;
}

/** Collectors drop a whole batch that is too large. */
const contentBounds = { chars: 64_000 };
const operations = { attempt: 'execute_tool', reconcile: 'reconcile', undo: 'undo' } as const;
const finishReasons: Partial<Record<AskFailure['kind'], string>> = { truncated: 'length', refused: 'content_filter' };

const named = (operation: string, subject: string | undefined) => (subject ? `${operation} ${subject}` : operation);
const roleCallKey = ({ role, stepId = '' }: EventOf<'ask.started' | 'ask.ended'>) => `${role} ${stepId}`;
const messages = (role: string, content: string, more = {}) => [{ role, parts: [{ type: 'text', content }], ...more }];

const usageAttributes = (usage: ModelUsage | undefined): Attributes => ({
  'gen_ai.usage.input_tokens': usage?.inputTokens,
  'gen_ai.usage.output_tokens': usage?.outputTokens,
  'gen_ai.usage.cache_read.input_tokens': usage?.cachedTokens,
  'gen_ai.usage.cache_creation.input_tokens': usage?.cacheWriteTokens,
  'planchart.usage.usd': usage?.usd,
  'planchart.usage.estimated': usage?.estimated,
});

/** The spans of one session of a run: from its start or a resume until it ends, waits or pauses. */
export class SessionSpans {
  private readonly settings: Settings;
  private readonly memory: Memory;
  private readonly runId: string;
  private readonly span: Span;
  private readonly context: Context;
  /** By step id: a step has one attempt, reconciliation or undo in progress at a time. */
  private readonly toolCalls = new Map<string, Span>();
  /** The span of a call to a role is made at its end, which is when the journal says whether a model answered, and which. */
  private readonly roleCalls = new Map<string, EventOf<'ask.started'>>();
  private script: Span | undefined;
  private usage: ModelUsage | undefined;
  private reason: Reason | undefined;
  private at: number;

  constructor(settings: Settings, memory: Memory, runId: string, first: RunEvent, parent: Context) {
    this.settings = settings;
    this.memory = memory;
    this.runId = runId;
    this.at = first.at;
    const attributes = {
      'gen_ai.operation.name': 'invoke_agent',
      'gen_ai.agent.name': settings.name,
      'gen_ai.conversation.id': runId,
      'gen_ai.input.messages':
        first.type === 'run.started' ? this.jsonContent(messages('user', first.goal)) : undefined,
      'planchart.run.resumed': first.type !== 'run.started',
    };
    const options = { startTime: new Date(first.at), attributes };
    this.span = settings.tracer.startSpan(named('invoke_agent', settings.name), options, parent);
    this.context = trace.setSpan(parent, this.span);
  }

  /** The parent for the spans of a step's inner run. */
  contextOf(stepId: string): Context {
    return trace.setSpan(this.context, this.toolCalls.get(stepId) ?? this.span);
  }

  /** Everything that a user, a model or a tool wrote goes through this or `textContent`. */
  private jsonContent(value: Json | undefined): string | undefined {
    return this.settings.content && value !== undefined ? JSON.stringify(toJson(value, contentBounds).json) : undefined;
  }

  private textContent(message: string | undefined): string | undefined {
    return this.settings.content ? message?.slice(0, contentBounds.chars) : undefined;
  }

  private fail(span: Span, type: string, message?: string): void {
    span.setAttribute('error.type', type).setStatus({ code: SpanStatusCode.ERROR, message: this.textContent(message) });
  }

  private start(name: string, at: number, attributes: Attributes, kind = SpanKind.INTERNAL): Span {
    const all = { 'gen_ai.conversation.id': this.runId, ...attributes };
    const parent = this.script ? trace.setSpan(this.context, this.script) : this.context;
    // As a Date: the SDK takes a small number for a time since the process started.
    return this.settings.tracer.startSpan(name, { startTime: new Date(at), attributes: all, kind }, parent);
  }

  private endScript(outcome: string, failure?: Pick<Replan, 'trigger' | 'message'>): void {
    const span = this.script;
    if (!span) return;
    this.script = undefined;
    span.setAttribute('planchart.outcome', outcome);
    if (failure) this.fail(span, failure.trigger, failure.message);
    span.end(new Date(this.at));
  }

  /** A script has a span in each session that it runs in. */
  private followScript(event: RunEvent): void {
    if (event.type === 'script.ended') {
      this.endScript(event.ending.kind, event.ending.kind === 'failed' ? event.ending : undefined);
    } else if (event.type === 'replan.started' && event.trigger !== 'steered') this.endScript('failed', event);
    else if (['replan.started', 'run.aborting', 'plan.accepted'].includes(event.type)) this.endScript('stopped');
    const { script } = this.memory;
    if (script === undefined) return;
    this.script ??= this.start('script', this.at, { 'planchart.script.source': this.textContent(script || undefined) });
    for (const { tool, builtin, args } of event.type === 'script.called' ? event.steps : []) {
      if (builtin && tool === builtins.sleep)
        this.script.addEvent('planchart.sleep', { 'planchart.sleep.ms': Number(args?.ms) }, new Date(this.at));
    }
  }

  private startToolCall(of: keyof typeof operations, stepId: string, attempt?: number): void {
    const tool = this.memory.tools.get(stepId);
    this.endToolCall(stepId, 'interrupted');
    const span = this.start(named(operations[of], tool), this.at, {
      'gen_ai.operation.name': of === 'attempt' ? operations.attempt : undefined,
      'gen_ai.tool.name': tool,
      'gen_ai.tool.type': 'function',
      'gen_ai.tool.call.id': stepId,
      'gen_ai.tool.call.arguments': this.jsonContent(this.memory.inputOf(stepId)),
      'planchart.attempt': attempt,
    });
    this.toolCalls.set(stepId, span);
  }

  private endToolCall(
    stepId: string,
    outcome: string,
    result: { fault?: Fault; output?: Json; objection?: string } = {},
  ) {
    const span = this.toolCalls.get(stepId);
    if (!span) return;
    this.toolCalls.delete(stepId);
    span.setAttributes({ 'planchart.outcome': outcome, 'gen_ai.tool.call.result': this.jsonContent(result.output) });
    const error = result.fault?.error;
    // A thrown object's `name` may be anything, such as a customer's.
    const kind = /^\w+(Error|Exception)$/.test(error?.name ?? '') ? error?.name : outcome;
    if (error) this.fail(span, String(error.status ?? kind), error.message);
    else if (result.objection !== undefined) this.fail(span, 'unexpected', result.objection);
    else if (outcome === 'interrupted' || outcome === 'unreachable') this.fail(span, outcome);
    span.end(new Date(this.at));
  }

  private endRoleCall(started: EventOf<'ask.started'>, ended?: EventOf<'ask.ended'>, usage = ended?.usage): void {
    this.roleCalls.delete(roleCallKey(started));
    const { model, provider, reply } = ended?.traces?.at(-1) ?? {};
    const prompt = ended && this.memory.prompts.at(-1);
    const isChat = model !== undefined || usage !== undefined;
    const failure = ended && 'failure' in ended.result ? ended.result.failure : undefined;
    const finish = failure ? (finishReasons[failure.kind] ?? 'error') : 'stop';
    const answer = reply === undefined ? undefined : messages('assistant', reply, { finish_reason: finish });
    const server = providerAttributes(provider);
    if (started.role === 'planner') this.span.setAttributes({ 'gen_ai.provider.name': server['gen_ai.provider.name'] });
    const attributes = {
      'gen_ai.operation.name': isChat ? 'chat' : undefined,
      ...server,
      'gen_ai.request.model': model,
      'gen_ai.response.finish_reasons': answer && [finish],
      'gen_ai.input.messages': this.jsonContent(prompt === undefined ? undefined : messages('user', prompt)),
      'gen_ai.output.messages': this.jsonContent(answer),
      ...usageAttributes(usage),
      'planchart.role': started.role,
      'planchart.step.id': started.stepId,
      'planchart.model.calls': started.calls + (ended?.calls ?? 0),
    };
    const kind = isChat ? SpanKind.CLIENT : SpanKind.INTERNAL;
    const span = this.start(isChat ? named('chat', model) : started.role, started.at, attributes, kind);
    if (!ended) this.fail(span, 'interrupted');
    else if (failure) this.fail(span, failure.kind, failure.message);
    span.end(new Date(this.at));
    if (usage) this.usage = addTokens(this.usage ?? { inputTokens: 0, outputTokens: 0 }, usage);
  }

  private mark(event: RunEvent & { stepId?: string; message?: string }, attributes: Attributes): void {
    const common = { 'planchart.step.id': event.stepId, 'planchart.message': this.textContent(event.message) };
    const set = Object.entries({ ...common, ...attributes }).filter(([, value]) => value !== undefined);
    this.span.addEvent(`planchart.${event.type}`, Object.fromEntries(set), new Date(event.at));
  }

  record(event: RunEvent): void {
    this.at = event.at;
    this.followScript(event);
    switch (event.type) {
      case 'attempt.started':
        this.startToolCall('attempt', event.stepId, event.attempt);
        break;
      case 'attempt.continued':
        this.startToolCall('attempt', event.stepId);
        break;
      case 'attempt.suspended':
        this.endToolCall(event.stepId, 'waiting');
        break;
      case 'attempt.ended': {
        const { outcome } = event;
        this.endToolCall(event.stepId, outcome.kind, outcome.kind === 'returned' ? outcome : { fault: outcome });
        break;
      }
      case 'reconcile.started':
        this.startToolCall('reconcile', event.stepId);
        break;
      case 'reconcile.ended':
        this.endToolCall(event.stepId, event.finding.kind, event.finding.kind === 'returned' ? event.finding : {});
        break;
      case 'undo.started':
        this.startToolCall('undo', event.stepId, event.attempt);
        break;
      case 'undo.ended':
        this.endToolCall(event.stepId, event.fault?.kind ?? 'returned', event);
        break;
      case 'ask.started':
        this.roleCalls.set(roleCallKey(event), event);
        break;
      case 'ask.ended': {
        const started = this.roleCalls.get(roleCallKey(event));
        if (started) this.endRoleCall(started, event);
        break;
      }
      case 'ask.abandoned': {
        const started = [...this.roleCalls.values()].find(({ role }) => role === event.role);
        if (started) this.endRoleCall(started, undefined, event.usage);
        break;
      }
      case 'plan.accepted':
        this.mark(event, { 'planchart.plan.steps': this.script ? undefined : event.plan.steps.length });
        break;
      case 'plan.proposed':
      case 'plan.refused':
      case 'answer.refused':
      case 'run.steered':
        this.mark(event, {});
        break;
      case 'replan.started':
        this.mark(event, { 'planchart.trigger': event.trigger });
        break;
      case 'request.opened':
        this.mark(event, { 'planchart.request.kind': event.kind });
        break;
      case 'request.answered':
        this.mark(event, { 'planchart.response.type': event.response.type });
        break;
      case 'run.aborting':
        this.reason = event.reason;
        break;
    }
  }

  /** Ends every span, at the time of the last event. `interrupted`: the session stopped without saying so. */
  end(status: 'done' | 'aborted' | 'waiting' | 'paused' | 'interrupted'): void {
    for (const stepId of this.toolCalls.keys()) this.endToolCall(stepId, 'interrupted');
    for (const started of this.roleCalls.values()) this.endRoleCall(started);
    this.endScript(status);
    const { thread, forkOf } = this.memory.about;
    this.span.setAttributes({
      'planchart.run.status': status,
      'planchart.run.thread': thread,
      'planchart.run.fork_of': forkOf,
      ...usageAttributes(this.usage),
    });
    if (status === 'aborted' || status === 'interrupted') {
      this.fail(this.span, (status === 'aborted' && this.reason?.code) || status, this.reason?.message);
    }
    this.span.end(new Date(this.at));
  }
}
