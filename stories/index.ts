import type { Story } from './story.js';
import { travel } from './travel/index.js';

export type { OpenStory, Story, StoryOptions } from './story.js';

/** By the name that `planchart demo` takes. */
export const stories: Record<string, Story> = { travel };
