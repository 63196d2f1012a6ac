// The --config of the cli section. The goal "<steps> <end>" makes that many reads, and then stops in the way named.
import { defineTool } from 'planchart';
import { z } from 'zod';

const toolOf = (more) =>
  defineTool({
    description: 'A tool',
    input: z.object({ i: z.number() }),
    execute: () => 'text '.repeat(200),
    ...more,
  });
const last = (tool) => ({ steps: [{ id: 'last', tool, args: { i: 0 } }], answer: 'ok' });

export default {
  tools: {
    read: toolOf({ effect: 'read' }),
    risky: toolOf({ effect: 'write', risk: 'high' }),
    lost: toolOf({ effect: 'write', execute: () => Promise.reject(new Error('The line went dead.')) }),
  },
  budget: { toolCalls: Infinity },
  planner({ goal, reason, answers }) {
    const [size, end] = goal.split(' ');
    const read = (_, i) => ({ id: `s${i}`, tool: 'read', args: { i } });
    if (reason === 'start')
      return { steps: Array.from({ length: Number(size) }, read), ...(size === '0' && { answer: 'ok' }) };
    if (end === 'approval') return last('risky');
    if (end === 'doubt') return last('lost');
    return end === 'question' && answers.length === 0 ? { question: 'Which one?' } : { steps: [], answer: 'ok' };
  },
};
