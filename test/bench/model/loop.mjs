// The AI SDK's own tool loop, with a model that is always right.
import { isStepCount, jsonSchema, ToolLoopAgent, tool } from 'ai';
import { finalAnswer, withinReply } from './meter.mjs';

/** Only names, arguments and results are counted: no ids, no wrappers, and no system prompt. */
function textOf({ content }) {
  const partText = ({ type, text, toolName, input, output }) =>
    type === 'text'
      ? text
      : type === 'tool-call'
        ? `${toolName} ${JSON.stringify(input)}`
        : JSON.stringify(output.value);
  return content.map(partText).join('\n');
}

/** `callsATurn` is 1, or Infinity for every call that is ready. `played` is the task's stage. */
export function runLoop(task, played, meter, callsATurn) {
  const messages = [];
  let ids = 0;
  const model = {
    specificationVersion: 'v4',
    provider: 'bench',
    modelId: 'simulated',
    supportedUrls: {},
    async doGenerate({ prompt, tools }) {
      if (messages.length === 0) {
        const specs = tools.map(({ name, description, inputSchema }) => ({
          name,
          description,
          parameters: inputSchema,
        }));
        messages.push(JSON.stringify(specs));
      }
      messages.push(...prompt.slice(messages.length - 1).map(textOf));
      const ready = played.left().filter(played.isReady).slice(0, callsATurn);
      const calls = withinReply(ready.map(({ tool: name, input }) => ({ name, arguments: input })));
      const reply = calls.map((call) => JSON.stringify(call)).join('\n') || finalAnswer;
      const { inputTokens, outputTokens } = await meter.charge(messages, reply);
      const parts = calls.map((call) => ({
        type: 'tool-call',
        toolCallId: `c${ids++}`,
        toolName: call.name,
        input: JSON.stringify(call.arguments),
      }));
      return {
        content: calls.length ? parts : [{ type: 'text', text: finalAnswer }],
        finishReason: { unified: calls.length ? 'tool-calls' : 'stop' },
        usage: { inputTokens: { total: inputTokens }, outputTokens: { total: outputTokens } },
        warnings: [],
      };
    },
  };
  const toolOf = (name, { description, input }) =>
    tool({ description, inputSchema: jsonSchema(input), execute: (given) => played.call(name, given) });
  const tools = Object.fromEntries(Object.entries(task.tools).map(([name, spec]) => [name, toolOf(name, spec)]));
  const stopWhen = isStepCount(task.steps.length + 1);
  return new ToolLoopAgent({ model, tools, stopWhen, telemetry: { isEnabled: false } }).generate({ prompt: task.goal });
}
