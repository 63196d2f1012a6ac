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
import { addTokens } from '../../machines/run/budget.js';
import type { EventOf, Fault, ModelUsage, Reason, RunEvent } from '../../machines/run/events.js';
import { toJson } from '../tools/to-json.js';
import type { Memory } from './memory.js';

interface Settings {
  tracer: Tracer;
  name: string | undefined;
  content: boolean;
}

/** Collectors drop a whole batch that is too large. */
const contentBounds = { chars: 64_000 };
const operations = { attempt: 'execute_tool', reconcile: 'reconcile', undo: 'undo' } as const;
/** Where the conventions' name for a provider is not the AI SDK's. */
const providers = new Map(
  Object.entries({
    google: 'gcp.gemini',
    'amazon-bedrock': 'aws.bedrock',
    azure: 'azure.ai.openai',
    mistral: 'mistral_ai',
    xai: 'x_ai',
  }),
);

const named = (operation: string, subject: string | undefined) => (subject ? `${operation} ${subject}` : operation);
const askKey = ({ role, stepId = '' }: EventOf<'ask.started' | 'ask.ended'>) => `${role} ${stepId}`;
const messages = (role: string, content: string) => [{ role, parts: [{ type: 'text', content }] }];

const usageAttributes = (usage: ModelUsage | undefined): Attributes => ({
  'gen_ai.usage.input_tokens': usage?.inputTokens,
  'gen_ai.usage.output_tokens': usage?.outputTokens,
  'gen_ai.usage.cache_read.input_tokens': usage?.cachedTokens,
  'planchart.usage.usd': usage?.usd,
  'planchart.usage.estimated': usage?.estimated,
});

/** The spans of one drive of a run: from its start or a resume until it ends, waits or pauses. */
export class Drive {
  private readonly settings: Settings;
  private readonly memory: Memory;
  private readonly runId: string;
  private readonly span: Span;
  private readonly context: Context;
  /** By step id: a step has one attempt, look or undo in progress at a time. */
  private readonly calls = new Map<string, Span>();
  /** An ask's span is made at its end, which is when the journal says whether a model answered, and which. */
  private readonly asks = new Map<string, EventOf<'ask.started'>>();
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
      'gen_ai.input.messages': first.type === 'run.started' ? this.shown(messages('user', first.goal)) : undefined,
      'planchart.run.resumed': first.type !== 'run.started',
    };
    const options = { startTime: new Date(first.at), attributes };
    this.span = settings.tracer.startSpan(named('invoke_agent', settings.name), options, parent);
    this.context = trace.setSpan(parent, this.span);
  }

  /** The parent for the spans of a step's inner run. */
  contextOf(stepId: string): Context {
    return trace.setSpan(this.context, this.calls.get(stepId) ?? this.span);
  }

  /** Everything that a user, a model or a tool wrote goes through this or `said`. */
  private shown(value: Json | undefined): string | undefined {
    return this.settings.content && value !== undefined ? JSON.stringify(toJson(value, contentBounds).json) : undefined;
  }

  private said(message: string | undefined): string | undefined {
    return this.settings.content ? message?.slice(0, contentBounds.chars) : undefined;
  }

  private fail(span: Span, type: string, message?: string): void {
    span.setAttribute('error.type', type).setStatus({ code: SpanStatusCode.ERROR, message: this.said(message) });
  }

  private start(name: string, at: number, attributes: Attributes, kind = SpanKind.INTERNAL): Span {
    const all = { 'gen_ai.conversation.id': this.runId, ...attributes };
    // As a Date: the SDK takes a small number for a time since the process started.
    return this.settings.tracer.startSpan(name, { startTime: new Date(at), attributes: all, kind }, this.context);
  }

  private startCall(of: keyof typeof operations, stepId: string, attempt?: number): void {
    const tool = this.memory.tools.get(stepId);
    this.endCall(stepId, 'interrupted');
    const span = this.start(named(operations[of], tool), this.at, {
      'gen_ai.operation.name': of === 'attempt' ? operations.attempt : undefined,
      'gen_ai.tool.name': tool,
      'gen_ai.tool.type': 'function',
      'gen_ai.tool.call.id': stepId,
      'gen_ai.tool.call.arguments': this.shown(this.memory.inputOf(stepId)),
      'planchart.attempt': attempt,
    });
    this.calls.set(stepId, span);
  }

  private endCall(stepId: string, outcome: string, told: { fault?: Fault; output?: Json; objection?: string } = {}) {
    const span = this.calls.get(stepId);
    if (!span) return;
    this.calls.delete(stepId);
    span.setAttributes({ 'planchart.outcome': outcome, 'gen_ai.tool.call.result': this.shown(told.output) });
    const error = told.fault?.error;
    // A thrown object's `name` may be anything, such as a customer's.
    const kind = /^\w+(Error|Exception)$/.test(error?.name ?? '') ? error?.name : outcome;
    if (error) this.fail(span, String(error.status ?? kind), error.message);
    else if (told.objection !== undefined) this.fail(span, 'unexpected', told.objection);
    else if (outcome === 'interrupted' || outcome === 'unreachable') this.fail(span, outcome);
    span.end(new Date(this.at));
  }

  private endAsk(started: EventOf<'ask.started'>, ended?: EventOf<'ask.ended'>): void {
    this.asks.delete(askKey(started));
    const { model, provider, reply } = ended?.traces?.at(-1) ?? {};
    const prompt = ended && this.memory.prompts.at(-1);
    const isChat = model !== undefined || ended?.usage !== undefined;
    const answer = reply === undefined ? undefined : messages('assistant', reply);
    const attributes = {
      'gen_ai.operation.name': isChat ? 'chat' : undefined,
      'gen_ai.provider.name': provider && (providers.get(provider) ?? provider),
      'gen_ai.request.model': model,
      'gen_ai.input.messages': this.shown(prompt === undefined ? undefined : messages('user', prompt)),
      'gen_ai.output.messages': this.shown(answer),
      ...usageAttributes(ended?.usage),
      'planchart.role': started.role,
      'planchart.step.id': started.stepId,
      'planchart.model.calls': started.calls + (ended?.calls ?? 0),
    };
    const kind = isChat ? SpanKind.CLIENT : SpanKind.INTERNAL;
    const span = this.start(isChat ? named('chat', model) : started.role, started.at, attributes, kind);
    if (!ended) this.fail(span, 'interrupted');
    else if ('failure' in ended.result) this.fail(span, ended.result.failure.kind, ended.result.failure.message);
    span.end(new Date(this.at));
    if (ended?.usage) this.usage = addTokens(this.usage ?? { inputTokens: 0, outputTokens: 0 }, ended.usage);
  }

  private mark(event: RunEvent & { stepId?: string; message?: string }, attributes: Attributes): void {
    const common = { 'planchart.step.id': event.stepId, 'planchart.message': this.said(event.message) };
    const set = Object.entries({ ...common, ...attributes }).filter(([, value]) => value !== undefined);
    this.span.addEvent(`planchart.${event.type}`, Object.fromEntries(set), new Date(event.at));
  }

  hear(event: RunEvent): void {
    this.at = event.at;
    switch (event.type) {
      case 'attempt.started':
        this.startCall('attempt', event.stepId, event.attempt);
        break;
      case 'attempt.continued':
        this.startCall('attempt', event.stepId);
        break;
      case 'attempt.suspended':
        this.endCall(event.stepId, 'waiting');
        break;
      case 'attempt.ended': {
        const { outcome } = event;
        this.endCall(event.stepId, outcome.kind, outcome.kind === 'returned' ? outcome : { fault: outcome });
        break;
      }
      case 'reconcile.started':
        this.startCall('reconcile', event.stepId);
        break;
      case 'reconcile.ended':
        this.endCall(event.stepId, event.finding.kind, event.finding.kind === 'returned' ? event.finding : {});
        break;
      case 'undo.started':
        this.startCall('undo', event.stepId, event.attempt);
        break;
      case 'undo.ended':
        this.endCall(event.stepId, event.fault?.kind ?? 'returned', event);
        break;
      case 'ask.started':
        this.asks.set(askKey(event), event);
        break;
      case 'ask.ended': {
        const started = this.asks.get(askKey(event));
        if (started) this.endAsk(started, event);
        break;
      }
      case 'plan.accepted':
        this.mark(event, { 'planchart.plan.steps': event.plan.steps.length });
        break;
      case 'plan.proposed':
      case 'plan.refused':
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

  /** Ends every span, at the time of the last event. `interrupted`: the drive stopped without saying so. */
  end(status: 'done' | 'aborted' | 'waiting' | 'paused' | 'interrupted'): void {
    for (const stepId of this.calls.keys()) this.endCall(stepId, 'interrupted');
    for (const started of this.asks.values()) this.endAsk(started);
    this.span.setAttributes({ 'planchart.run.status': status, ...usageAttributes(this.usage) });
    if (status === 'aborted' || status === 'interrupted') {
      this.fail(this.span, (status === 'aborted' && this.reason?.code) || status, this.reason?.message);
    }
    this.span.end(new Date(this.at));
  }
}
