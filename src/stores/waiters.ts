/** The callers of `changed` that are waiting, by run, each with the last `seq` that it has seen. */
export class Waiters {
  readonly #byRun = new Map<string, Map<() => void, number>>();

  get ids(): string[] {
    return [...this.#byRun.keys()];
  }

  get isEmpty(): boolean {
    return this.#byRun.size === 0;
  }

  has(id: string): boolean {
    return this.#byRun.has(id);
  }

  wait(id: string, after: number, signal: AbortSignal): Promise<void> {
    if (signal.aborted) return Promise.resolve();
    return new Promise((resolve) => {
      const waiting = this.#byRun.get(id) ?? new Map();
      const wake = () => {
        signal.removeEventListener('abort', wake);
        waiting.delete(wake);
        if (waiting.size === 0) this.#byRun.delete(id);
        resolve();
      };
      this.#byRun.set(id, waiting.set(wake, after));
      signal.addEventListener('abort', wake);
    });
  }

  /** Wakes those who have not seen the run at `seq`; without it, all of them. */
  wake(id: string, seq = Number.POSITIVE_INFINITY): void {
    const waiting = this.#byRun.get(id);
    if (waiting) for (const [wake, after] of waiting) if (isNews(seq, after)) wake();
  }

  wakeAll(): void {
    for (const id of this.ids) this.wake(id);
  }
}

/** A run that had events and now has none was deleted, which its followers must find out too. */
export const isNews = (seq: number, after: number) => seq > after || (seq === 0 && after > 0);
