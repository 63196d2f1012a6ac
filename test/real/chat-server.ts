// The chat story's server. While a file named "hold" is in its folder, the model stops in the middle of an answer.
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { scriptedModel } from '../../stories/chat/model.js';
import { serveChat } from '../../stories/chat/server.js';

const [folder, port] = process.argv.slice(2);
const model = scriptedModel(async (word) => {
  do await setTimeout(5);
  while (/^ (ordered|cancelled)$/.test(word) && existsSync(join(folder, 'hold')));
});
console.log(await serveChat({ folder, port: Number(port), model }));
