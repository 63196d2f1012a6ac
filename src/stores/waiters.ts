/** The callers of `changed` that are waiting, by run. */
export class Waiters {
  readonly #byRun = new Map<string, Set<() => void>>();

  get ids(): string[] {
    return [...this.#byRun.keys()];
  }

  wait(id: string, signal: AbortSignal): Promise<void> {
    if (signal.aborted) return Promise.resolve();
    return new Promise((resolve) => {
      const waiting = this.#byRun.get(id) ?? new Set();
      const wake = () => {
        signal.removeEventListener('abort', wake);
        waiting.delete(wake);
        if (waiting.size === 0) this.#byRun.delete(id);
        resolve();
      };
      this.#byRun.set(id, waiting.add(wake));
      signal.addEventListener('abort', wake);
    });
  }

  wake(id: string): void {
    const waiting = this.#byRun.get(id);
    if (waiting) for (const wake of waiting) wake();
  }

  wakeAll(): void {
    for (const id of this.ids) this.wake(id);
  }
}
