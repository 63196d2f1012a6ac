import type { Store } from '../stores/store.js';

/** The answer that a run's planner is writing now. It is in no journal, so only this process can see it. */
export class LiveAnswer {
  /** The `seq` of the `ask.started` that the pieces belong to. */
  askedAt = 0;
  pieces: string[] = [];
  readonly listeners = new Set<() => void>();

  begin(seq: number): void {
    this.askedAt = seq;
    this.pieces = [];
  }

  add(text: string): void {
    this.pieces.push(text);
    for (const hear of this.listeners) hear();
  }
}

const answers = new WeakMap<Store, Map<string, LiveAnswer>>();

export const liveAnswer = (store: Store, id: string): LiveAnswer | undefined => answers.get(store)?.get(id);

/** Lets the run's followers see the answer, until the returned function is called. */
export function shareAnswer(store: Store, id: string, answer: LiveAnswer): () => void {
  const byRun = answers.get(store) ?? new Map<string, LiveAnswer>();
  answers.set(store, byRun.set(id, answer));
  return () => byRun.get(id) === answer && byRun.delete(id);
}
