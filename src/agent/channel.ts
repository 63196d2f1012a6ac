import type { ExecutorEvent, Private, Time } from '../../machines/context.js';

const senders = new WeakMap<object, Channel>();

/** What passes from a session to its chart, and how the chart knows that an app did not send it. */
export class Channel {
  /** React starts a stopped actor again with a new session, and XState would then deliver the old one's results. */
  isOpen = true;
  private readonly sendBack: (event: Private) => void;
  private readonly time: () => Time;

  constructor(sendBack: (event: Private) => void, time: () => Time) {
    this.sendBack = sendBack;
    this.time = time;
  }

  /** Dates what an actor sends or returns, and marks it as this session's own. */
  sign<Message extends object>(message: Message): Message & Time {
    senders.set(message, this);
    const { at, skewMs } = this.time();
    const dated = message as Message & Time;
    dated.at = at;
    dated.skewMs = skewMs;
    return dated;
  }

  send(event: ExecutorEvent): void {
    this.sendBack(this.sign(event) as Private);
  }
}

/** A message counts once. */
export const isForged = (message: object): boolean => !(senders.get(message)?.isOpen && senders.delete(message));
