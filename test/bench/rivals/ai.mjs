// A ToolLoopAgent: one instant model call and one tool call a step.
import { z } from 'zod';
import { contend, lookup } from '../contenders/workload.mjs';

const { isStepCount, ToolLoopAgent, tool } = await import('ai');

const usage = { inputTokens: { total: 1 }, outputTokens: { total: 1 } };
const reply = (part, unified) => ({ content: [part], finishReason: { unified }, usage, warnings: [] });

// An object and never a string id, which would be routed to a gateway.
const model = {
  specificationVersion: 'v4',
  provider: 'bench',
  modelId: 'scripted',
  supportedUrls: {},
  async doGenerate({ prompt }) {
    const i = (prompt.length - 1) / 2;
    return i < Number(prompt[0].content[0].text)
      ? reply({ type: 'tool-call', toolCallId: `c${i}`, toolName: 'lookup', input: `{"i":${i}}` }, 'tool-calls')
      : reply({ type: 'text', text: 'done' }, 'stop');
  },
};

const agent = new ToolLoopAgent({
  model,
  tools: { lookup: tool({ inputSchema: z.object({ i: z.number() }), execute: ({ i }) => lookup(i) }) },
  stopWhen: isStepCount(1e6),
  telemetry: { isEnabled: false },
});

await contend(() => ({
  run: async (_id, steps) => (await agent.generate({ prompt: String(steps) })).steps.length - 1,
}));
