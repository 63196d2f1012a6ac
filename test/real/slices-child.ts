// One slice of a job, as a serverless host would run it: a new process, whose clock is `offsetMs` ahead.
import { once } from 'node:events';
import { setTimeout as delay } from 'node:timers/promises';
import { createAgent, defineTool } from 'planchart';
import { sqliteStore } from 'planchart/sqlite';
import * as z from 'zod';

const { file, offsetMs, respond, isNew } = JSON.parse(process.argv[2]);
const clock = { now: () => Date.now() + offsetMs, setTimeout, clearTimeout };
const calls = [];

const tool = (name, effect, execute) =>
  defineTool({
    description: name,
    input: z.looseObject({}),
    effect,
    execute(input, context) {
      calls.push(name);
      return execute(input, context);
    },
  });

const tools = {
  // It outlasts the slice that it starts in.
  upload: tool('upload', 'write', async (_, { signal }) => {
    await delay(11_000, undefined, { signal });
    return { readyAt: clock.now() + 480_000 };
  }),
  isReady: tool('isReady', 'read', ({ readyAt }) => clock.now() >= readyAt),
  render: tool('render', 'write', (_, { suspend }) => suspend({ timeoutMs: 3_600_000 })),
  publish: tool('publish', 'write', ({ url }) => `Published ${url}`),
};

const script = `
  const video = await upload({});
  while (!(await isReady(video))) await sleep(60000);
  finish(await publish(await render({})));
`;
function planner() {
  calls.push('planner');
  return { script };
}

const store = sqliteStore(file);
const agent = createAgent({ tools, planner, store, clock });
const slice = { pauseAfterMs: 10_000 };

process.send('ready');
await once(process, 'message');
const carryOn = () => (respond ? agent.respond('job', ...respond, slice) : agent.resume('job', slice));
const run = await (isNew ? agent.run('Publish the video', { id: 'job', ...slice }) : carryOn());
await store.close();
process.send({ run, calls }, () => process.disconnect());
