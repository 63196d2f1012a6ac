import type { RunEvent } from '../../machines/run/events.js';
import { applyEvent } from '../../machines/run/fold.js';
import { answerText, changedSteps, type StreamPart, streamRequest, streamResult } from '../../machines/run/parts.js';
import { resultOf } from '../../machines/run/result.js';
import { emptyRun } from '../../machines/run/state.js';
import type { LiveAnswer } from './live-answer.js';

/** After any of these, the reply that was being written is not the answer. */
const overruling = new Set<RunEvent['type']>(['ask.started', 'plan.refused', 'backoff.started', 'run.steered']);

/** Turns a run's events into the parts of one stream, and remembers what that stream has been told. */
export class Narrator {
  run = emptyRun;
  answer: LiveAnswer | undefined;
  private told = emptyRun;
  private readonly statuses = new Map<string, string>();
  private askedAt = -1;
  /** The text sent since the last reset, and how many pieces of the live answer that is. */
  private text = '';
  private pieces = 0;
  private readonly outputs: boolean;

  constructor(outputs: boolean) {
    this.outputs = outputs;
  }

  /** Of events that are `past`, only how each step ended up is told. */
  *events(events: RunEvent[], arePast: boolean): Generator<StreamPart> {
    for (const event of events) {
      for (let part = this.nextText(); part; part = this.nextText()) yield part;
      const before = this.run;
      this.run = applyEvent(before, event);
      if (event.type === 'run.started') yield { type: 'start', id: event.id };
      if (overruling.has(event.type)) {
        this.askedAt = event.type === 'ask.started' ? event.seq : -1;
        yield* this.reset();
      }
      const closed = before.requests.filter(({ id }) => !this.run.requests.some((open) => open.id === id));
      if (!arePast || closed.length) yield* this.steps();
      for (const request of closed) {
        const isAnswered = event.type === 'request.answered' && event.requestId === request.id;
        yield { type: 'closed', request: streamRequest(request), ...(isAnswered && { response: event.response.type }) };
      }
    }
    yield* this.steps();
  }

  /** The next piece of the live answer, if the stream has got as far as the ask that it answers. */
  nextText(): StreamPart | undefined {
    const text = this.answer?.askedAt === this.askedAt ? this.answer.pieces[this.pieces] : undefined;
    if (text === undefined) return undefined;
    this.pieces++;
    this.text += text;
    return { type: 'text', text };
  }

  *end(isDriven: boolean): Generator<StreamPart> {
    const result = streamResult(resultOf(this.run, isDriven), this.outputs);
    // A call that a crash cut short is no longer running.
    for (const step of result.steps)
      if ((this.statuses.get(step.id) ?? step.status) !== step.status) yield { type: 'step', step };
    const text = answerText(result.answer);
    if (!text.startsWith(this.text)) yield* this.reset();
    if (text !== this.text) yield { type: 'text', text: text.slice(this.text.length) };
    for (const request of result.requests) yield { type: 'request', request };
    yield { type: 'result', result };
  }

  private *steps(): Generator<StreamPart> {
    if (this.told.steps === this.run.steps) return;
    const steps = changedSteps(this.told, this.run, this.outputs);
    this.told = this.run;
    for (const step of steps) {
      if (this.statuses.get(step.id) === step.status) continue;
      this.statuses.set(step.id, step.status);
      yield { type: 'step', step };
    }
  }

  private *reset(): Generator<StreamPart> {
    if (this.text) yield { type: 'reset' };
    this.text = '';
    this.pieces = 0;
  }
}
