import { parseArgs } from 'node:util';
import { scriptedModel } from './model.js';
import { serveChat } from './server.js';

const { values } = parseArgs({ options: { port: { type: 'string' }, folder: { type: 'string' } } });
const { port = '4100', folder = '.cache/chat' } = values;
const url = await serveChat({ folder, port: Number(port), model: scriptedModel() });
console.log(`The chat is at ${url}. To start afresh, stop it and delete ${folder}.`);
