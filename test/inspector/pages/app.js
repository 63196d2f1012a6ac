import { createBrowserInspector } from '@statelyai/inspect';
import { createAgent, defineTool, NoEffectError } from 'planchart';
import * as z from 'zod';

const add = (tag) => document.body.appendChild(document.createElement(tag));
const { inspect } = createBrowserInspector({ url: `${location.origin}/receiver`, iframe: add('iframe') });

const double = defineTool({
  description: 'Doubles a number, at the second attempt',
  input: z.object({ n: z.number() }),
  effect: 'read',
  execute({ n }, { attempt }) {
    if (attempt === 1) throw new NoEffectError('Busy', { transient: true });
    return n * 2;
  },
});
const planner = () => ({ steps: [{ id: 's1', tool: 'double', args: { n: 21 } }], answer: { $from: 's1' } });
const agent = createAgent({ tools: { double }, planner, retry: { baseMs: 10 } });

add('button').onclick = async () => {
  const run = await agent.run('Double 21', { inspect });
  add('pre').textContent = JSON.stringify(run);
};
