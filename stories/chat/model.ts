// Stands in for a language model, so that the story needs no key. Like one, it knows only what its prompt says.
import { setTimeout } from 'node:timers/promises';
import type { Model, ModelMessage } from 'planchart';
import type { Order } from './shop.js';

const plan = (script: string) => `<plan>${script}</plan>`;
const answer = (text: string) => `I can answer now.\n<answer>${text}</answer>`;
const describe = ({ id, item, priceEur, status }: Order) => `the ${item} (${id}, €${priceEur}, ${status})`;

function firstReply(opening: string): string {
  const goal = opening.slice(opening.lastIndexOf('\nGoal: '));
  if (!/cancel/i.test(goal)) {
    if (/order/i.test(goal)) return plan('return await listOrders({})');
    return answer('I am a scripted model. Ask me what you have ordered, and then to cancel the first or the second.');
  }
  const id = /\b[A-Z]-\d+\b/.exec(goal)?.[0];
  if (id) return plan(`return await cancelOrder({ id: '${id}' })`);
  // "The second one" makes sense only after an earlier turn that listed the orders.
  const listing = [...opening.matchAll(/"id":"([^"]+)","tool":"listOrders"/g)].at(-1)?.[1];
  if (!listing) return answer('I do not know which order you mean. Ask me for your orders first.');
  return plan(`return await cancelOrder({ id: outputOf('${listing}')[${/second|last/i.test(goal) ? 1 : 0}].id })`);
}

function laterReply(report: string): string {
  const returned = /<data>returned: (.*)<\/data>/.exec(report)?.[1];
  if (!returned) return answer('I could not cancel that order, so nothing has changed.');
  const value: Order | Order[] = JSON.parse(returned);
  if (Array.isArray(value)) return answer(`You have ordered ${value.map(describe).join(' and ')}.`);
  return answer(`I have cancelled the ${value.item}. You will get €${value.priceEur} back within three days.`);
}

function replyTo([first, ...rest]: ModelMessage[]): string {
  const last = rest.at(-1);
  return last ? laterReply(last.content) : firstReply(first?.content ?? '');
}

/** It writes a word at a time, and awaits `pause` after each. */
export const scriptedModel = (pause = (_word: string): Promise<unknown> => setTimeout(60)): Model => ({
  name: 'scripted',
  async generate({ messages = [], onProgress }) {
    const text = replyTo(messages);
    for (const word of text.split(/(?= )/)) {
      onProgress?.({ text: word });
      await pause(word);
    }
    return { text };
  },
});
