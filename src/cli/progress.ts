import type { RunEvent } from '../../machines/run/events.js';
import { applyEvent } from '../../machines/run/fold.js';
import type { RunResult } from '../../machines/run/result.js';
import type { RunState } from '../../machines/run/state.js';
import { clip } from '../../machines/text.js';
import type { Store } from '../stores/store.js';
import type { Keyboard } from './keyboard.js';
import { LoopLog } from './loops.js';
import { note, safeLine } from './output.js';
import { tell } from './report.js';

type Types = ReadonlySet<RunEvent['type']>;

/** The closing report, or a prompt, says these in full. */
const reported: Types = new Set([
  'plan.proposed',
  'request.opened',
  'run.halting',
  'run.waiting',
  'run.paused',
  'run.ended',
]);

/** The live plan shows these. */
const pictured: Types = new Set([
  'run.resumed',
  'request.answered',
  'attempt.started',
  'attempt.progressed',
  'backoff.started',
  'step.succeeded',
  'step.failed',
  'step.unknown',
  'reconcile.ended',
  'step.reused',
  'step.dropped',
  'script.called',
]);

/** After these, what the planner was writing is the result's to tell, or is no answer. */
const endingDraft: Types = new Set(['ask.ended', 'run.steered', 'run.aborting', 'run.halting']);

/** Follows one run as it goes: a live plan at a terminal, and otherwise a plain line for each thing that happens. */
export class Progress {
  shownScript: string | undefined;
  private run: RunState;
  private readonly loops = new LoopLog();
  private draft = '';
  private readonly store: Store;
  private readonly keyboard: Keyboard | undefined;
  private readonly isLive = process.stderr.isTTY === true && process.env.TERM !== 'dumb';

  constructor(store: Store, run: RunState, keyboard?: Keyboard) {
    this.keyboard = keyboard;
    this.store = store;
    this.run = run;
  }

  /** Only the live view shows a draft, as it alone can take one back. */
  readonly hearDraft = (text: string): void => {
    this.draft = text;
  };

  /** Skips an event that is out of turn: another process wrote those before it, and `during` reads them all later. */
  readonly hear = (event: RunEvent, runId: string): void => {
    if (event.seq !== this.run.seq + 1 || (this.run.seq && runId !== this.run.about.id)) return;
    const hasCrashed = event.type === 'run.resumed' && this.run.status === 'running';
    this.run = applyEvent(this.run, event);
    if (endingDraft.has(event.type)) this.draft = '';
    if (hasCrashed) note('The run had stopped without warning, and is taken up from its journal.');
    // In a conversation, the goal is the line above.
    if (event.type === 'run.started' && this.keyboard) return;
    if (event.type === 'run.started') return note(safeLine(`Run ${runId} started: ${clip(event.goal, 400)}`));
    for (const { warnings = [] } of (event.type === 'ask.ended' && event.traces) || [])
      warnings.map(safeLine).forEach(note);
    if (reported.has(event.type) || (this.isLive && pictured.has(event.type))) return;
    if (event.type === 'plan.accepted' && event.plan.script !== undefined) {
      this.shownScript = event.plan.script;
      // Whoever approved it has read it.
      if (event.approved) return;
    }
    const line = tell(event, this.run);
    const lines = this.isLive ? [line] : this.loops.linesFor(event, this.run, line);
    for (const text of lines) if (text) note(text);
  };

  /** Shows the run for as long as one call of the agent lasts. */
  async during(call: () => Promise<RunResult>): Promise<RunResult> {
    const stop = this.isLive
      ? (await import('./live.js')).showLive(
          () => this.run,
          () => this.draft,
        )
      : undefined;
    const release = this.keyboard?.hold();
    let result: RunResult | undefined;
    try {
      result = await call();
      for (const event of await this.store.read(result.id, this.run.seq)) this.hear(event, result.id);
      this.loops.counts().forEach(note);
      return result;
    } finally {
      this.draft = '';
      release?.();
      stop?.(result?.status !== 'waiting');
    }
  }
}
