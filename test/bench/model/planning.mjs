// Models for planchart that are always right: they are sent the real prompts, and write what a strict schema demands.
import { finalAnswer, withinReply } from './meter.mjs';

/** `write` gives the reply. The reply's schema counts as part of the prompt, as providers bill it. */
export const simulatedModel = (meter, write) => ({
  name: 'simulated',
  async generate({ system, prompt, schema }) {
    const text = JSON.stringify(write(prompt));
    return { text, usage: await meter.charge([JSON.stringify(schema), system, prompt], text) };
  },
});

function argsOf(value, name) {
  if (typeof value === 'string') return [{ name, kind: 'text', value }];
  const kind = ['from', 'template', 'derive'].find((one) => value?.[`$${one}`]);
  if (kind) return [{ name, kind, value: value[`$${kind}`] }];
  const json = JSON.stringify(value);
  if (name && !/"\$(from|template|derive)"/.test(json)) return [{ name, kind: 'json', value: json }];
  return Object.entries(value).flatMap(([key, inner]) => argsOf(inner, name ? `${name}/${key}` : key));
}

const written = ({ id, tool, args, dependsOn = [] }) => ({
  id,
  description: `Call ${tool}`,
  tool,
  args: argsOf(args),
  dependsOn,
  expect: 'Its result',
  files: [],
  risk: 'low',
  again: false,
});

/** Plans the steps that `left` gives, as many as fit in a reply, and answers when there are none. */
export const planningModel = (meter, left) =>
  simulatedModel(meter, () => {
    const steps = withinReply(left().map(written));
    return steps.length
      ? { analysis: 'These calls lead to the goal.', outcome: 'plan', message: '', undo: [], steps }
      : { analysis: 'The goal is reached.', outcome: 'answer', message: finalAnswer, undo: [], steps };
  });
