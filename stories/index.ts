import { codeChange } from './code-change/index.js';
import { flakyTest } from './flaky-test/index.js';
import { refunds } from './refunds/index.js';
import { research } from './research/index.js';
import type { Story } from './story.js';
import { travel } from './travel/index.js';

/** By the name that `planchart demo` takes. */
export const stories: Record<string, Story> = {
  travel,
  refunds,
  'flaky-test': flakyTest,
  'code-change': codeChange,
  research,
};
