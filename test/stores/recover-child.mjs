// An app in a process of its own. Its scene is `serve`, which starts runs whose calls never return, or `recover`.
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import * as z from 'zod';
import { createAgent, defineTool } from '../../src/index.ts';

const [target, options, scene, runs] = process.argv.slice(2);
const open = target.startsWith('postgres')
  ? (await import('../../src/stores/postgres.ts')).postgresStore
  : (await import('../../src/stores/sqlite.ts')).sqliteStore;
const say = (value) => console.log(JSON.stringify(value));
const input = createInterface({ input: process.stdin });
say('ready');
await once(input, 'line');

const calls = [];
const toStart = JSON.parse(runs ?? '[]');
const tool = (effect) =>
  defineTool({
    description: 'Notes its call',
    input: z.object({ run: z.string() }),
    effect,
    execute({ run }) {
      calls.push(run);
      if (scene === 'recover') return run;
      if (calls.length === toStart.length) say('calling');
      return new Promise(() => {});
    },
  });
const agent = createAgent({
  tools: { put: tool('idempotent'), book: tool('write') },
  store: open(target, JSON.parse(options)),
});

if (scene === 'serve') {
  for (const { id, thread, tool = 'put' } of toStart) {
    void agent.run('Work', { id, thread, plan: { steps: [{ id: 's', tool, args: { run: id } }], answer: 'ok' } });
  }
} else {
  input.close();
  say({ results: (await agent.recover()).map(({ id, status }) => `${id} ${status}`), calls });
}
