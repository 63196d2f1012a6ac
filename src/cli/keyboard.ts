const ctrlC = 0x03;

/**
 * In a conversation, people type their next message while the agent works. Those keys must neither break up the live
 * view nor answer an approval that has yet to be shown, so they are kept back.
 */
export class Keyboard {
  private typed: Buffer[] = [];

  /** Keeps keys back until the returned function is called. Those from before an earlier prompt are dropped. */
  hold(): () => void {
    const { stdin } = process;
    this.typed = [];
    const hear = (keys: Buffer) => {
      this.typed.push(keys);
      if (!keys.includes(ctrlC)) return;
      this.typed = [];
      process.emit('SIGINT');
    };
    stdin.setRawMode(true).on('data', hear).resume();
    return () => void stdin.off('data', hear).pause().setRawMode(false);
  }

  /** Hands what was kept back to the next prompt. */
  replay(): void {
    if (this.typed.length) process.stdin.unshift(Buffer.concat(this.typed.splice(0)));
  }

  drop(): void {
    this.typed = [];
  }
}
