import type { Attachment } from '../../machines/run/events.js';
import { fold } from '../../machines/run/fold.js';
import type { RunResult } from '../../machines/run/result.js';
import type { Agent } from '../agent/agent.js';
import type { DriveOptions } from '../agent/call-options.js';
import { attend } from './attend.js';
import type { RunningFlags } from './flags.js';
import type { Keyboard } from './keyboard.js';
import { type Recalled, remember } from './remembered.js';
import { newId } from './start.js';

interface Setting {
  agent: Agent;
  thread: string;
  /** What each turn remembers, so that any later command can take it up. */
  point: Recalled;
  flags: RunningFlags;
  /** They go with the first message. */
  attachments: Attachment[] | undefined;
  keyboard: Keyboard | undefined;
  signalForTurn(): AbortSignal;
}

/** The turns of one thread, each seen through as `run` would. */
export class Conversation {
  private readonly setting: Setting;
  private attachments: Attachment[] | undefined;

  constructor(setting: Setting) {
    this.setting = setting;
    this.attachments = setting.attachments;
  }

  /** Read afresh, as another process may have answered it. */
  async last(): Promise<RunResult | undefined> {
    const { agent, thread } = this.setting;
    const [latest] = await agent.list({ thread, limit: 1 });
    return latest && agent.get(latest.id);
  }

  async say(goal: string): Promise<void> {
    const { agent, thread, point, flags, keyboard, signalForTurn } = this.setting;
    const id = newId();
    const turn = { id, thread, meta: remember(id, point), attachments: this.attachments };
    await attend({ agent, flags, keyboard, signal: signalForTurn() }, (options) =>
      agent.run(goal, { ...options, ...turn }),
    );
    this.attachments = undefined;
  }

  async carryOn(id: string, call: (agent: Agent, options: DriveOptions) => Promise<RunResult>): Promise<void> {
    const { agent, flags, keyboard, signalForTurn } = this.setting;
    const from = fold(await agent.store.read(id));
    await attend({ agent, flags, keyboard, from, signal: signalForTurn() }, (options) => call(agent, options));
  }
}
