import type { Agent, DriveOptions, RunResult, Store } from 'planchart';

export interface StoryOptions {
  /** Where the run is kept. Default: a store that goes away on `close`. */
  store?: Store | undefined;
  /** Where to look for `OPENAI_API_KEY`, `OPENAI_BASE_URL` and `OPENAI_MODEL`. Default: `process.env`. */
  env?: Record<string, string | undefined> | undefined;
}

/** A story with its servers started and its files written. */
export interface OpenStory {
  agent: Agent;
  goal: string;
  /** Says who plans. */
  notice: string;
  /** Starts the run, and resolves when it ends or waits. Answer its requests with `agent.respond`. */
  run(options?: DriveOptions): Promise<RunResult>;
  /** Stops the story's servers and removes its temporary folder. A store that was passed in stays open. */
  close(): Promise<void>;
}

export interface Story {
  summary: string;
  open(options?: StoryOptions): Promise<OpenStory>;
}
