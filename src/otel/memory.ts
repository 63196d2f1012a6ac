import type { Json } from '../../machines/json.js';
import type { Role, RunEvent } from '../../machines/run/events.js';
import { applyEvent } from '../../machines/run/fold.js';
import { findStep } from '../../machines/run/queries.js';
import { emptyRun, type RunState } from '../../machines/run/state.js';

/** What spans need from a run's earlier events: an attempt names only its step, and a prompt only what is new in it. */
export class Memory {
  /** Every event from the first up to this `seq` has been noted. */
  seq = 0;
  readonly tools = new Map<string, string>();
  about: { thread?: string | undefined; forkOf?: string | undefined } = {};
  /** The script that is running. */
  script: string | undefined;
  /** With content: the whole prompts of the last `ask.ended`. */
  prompts: string[] = [];
  private readonly lastPrompts = new Map<Role, string>();
  private run: RunState | undefined;

  constructor(content: boolean) {
    this.run = content ? emptyRun : undefined;
  }

  note(event: RunEvent): void {
    if (event.type === 'plan.accepted') this.script = event.plan.script;
    if (event.type === 'replan.started' || event.type === 'run.aborting' || event.type === 'script.ended')
      this.script = undefined;
    if (event.type === 'script.called') {
      // Only a running script calls, though its source may have gone by unseen.
      this.script ??= '';
      for (const { id, tool, builtin } of event.steps) if (!builtin) this.tools.set(id, tool);
    }
    if (event.type === 'plan.accepted') for (const { id, tool } of event.plan.steps) this.tools.set(id, tool);
    if (event.type === 'steps.inherited') for (const { spec } of event.steps) this.tools.set(spec.id, spec.tool);
    if (event.type === 'run.started')
      this.about = event.forkOf ? { forkOf: event.forkOf.id } : { thread: event.thread?.id };
    // After a gap, inputs and prompts cannot be rebuilt.
    if (event.seq === this.seq + 1) this.seq++;
    else this.run = undefined;
    this.run &&= applyEvent(this.run, event);
    if (event.type !== 'ask.ended') return;
    this.prompts = (this.run ? (event.traces ?? []) : []).map(({ prompt: { keep, add } }) => {
      const prompt = (this.lastPrompts.get(event.role) ?? '').slice(0, keep) + add;
      this.lastPrompts.set(event.role, prompt);
      return prompt;
    });
  }

  inputOf(stepId: string): Json | undefined {
    return this.run && findStep(this.run, stepId)?.input;
  }
}
