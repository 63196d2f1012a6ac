// All that passes through Temporal. Running workflows replay against it, so it may be added to but never changed.

/** `look` drives a run only if it was left paused, and so asks nobody anything a second time. */
export type Errand = 'resume' | 'cancel' | 'look';

/** `open`: the run waits, or is driven from outside Temporal. */
export type Standing = 'open' | 'done' | 'aborted' | 'deleted';

export type Signal = Exclude<Errand, 'look'>;

export interface Activities {
  drive(runId: string, errand: Errand): Promise<Standing>;
  requestCancel(runId: string): Promise<void>;
}
