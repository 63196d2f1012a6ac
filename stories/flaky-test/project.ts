/** The test sleeps for 20 ms where it should wait for `save`, which takes from 2 to 300 ms. */
export const project = {
  'package.json': '{ "type": "module" }\n',
  'src/notes.js': `import { setTimeout as sleep } from 'node:timers/promises';

export const notes = [];

// The disk is slower on some runs than on others.
const diskMs = [2, 8, 90, 300][process.env.SEED % 4];

export async function save(note) {
  await sleep(diskMs);
  notes.push(note);
}
`,
  'test/notes.test.js': `import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { notes, save } from '../src/notes.js';

save('buy milk');
await sleep(20);
assert.equal(notes.length, 1, 'the note was not saved');
`,
};
