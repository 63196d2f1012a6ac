import { orInfinity, wholeNumber } from '../option-rules.js';
import { answerReader } from './answer-reader.js';
import { briefing, type Terms } from './briefing.js';
import { modelCaller, type PromptOptions } from './call.js';
import { type ToolText, toolText } from './catalogue.js';
import { conversation, dateLine } from './conversation.js';
import type { Model } from './model.js';
import { data } from './preview.js';
import { readDecision } from './reply.js';
import type { Planner, PlanRequest, ToolSpec } from './roles.js';
import { threadText } from './thread.js';

export interface PlannerOptions extends PromptOptions {
  /**
   * The cap on what a prompt says of the tools. Past it they are listed briefly, those that best match the goal are
   * described, and a script can look up the rest. Default: 44,000 characters, about 10,000 tokens.
   */
  maxToolChars?: number;
}

const toolChars = { usual: 44_000, least: 1000 };
const terms = ['mode', 'canDerive', 'isObserved', 'instructions'] as const;

interface Prefix {
  terms: Terms;
  system: string;
  shown: ToolText;
}

/** What the user asks for, with what came with it. */
function goalText({ goal, attachments = [], output }: PlanRequest): string {
  const files = attachments.map(({ filename, mediaType }) => filename ?? mediaType);
  const attached =
    files.length > 0 ? `The user attached these, which you can see and a plan cannot: ${data({ files }, 2000)}\n` : '';
  const form =
    'The answer must fit this JSON Schema. Write only its JSON in <answer>, or give finish the value itself.';
  return `Goal: ${goal}\n${attached}${output ? `${form}\n${JSON.stringify(output)}\n` : ''}`;
}

/** A planner played by a model: one call for each decision. */
export function modelPlanner(model: Model, options: PlannerOptions = {}): Planner {
  const rules = { maxToolChars: orInfinity(wholeNumber(toolChars.least)) };
  const callModel = modelCaller('modelPlanner', model, options, rules);
  const prefixes = new WeakMap<ToolSpec[], Prefix>();

  function prefixOf({ tools, mode, canDerive, isObserved, instructions }: PlanRequest): Prefix {
    const given = { tools, mode, canDerive, isObserved, ...(instructions && { instructions }) };
    const known = prefixes.get(tools);
    if (known && terms.every((term) => known.terms[term] === given[term])) return known;
    const shown = known?.shown ?? toolText(tools, options.maxToolChars ?? toolChars.usual);
    const prefix = { terms: given, system: briefing(given, shown), shown };
    prefixes.set(tools, prefix);
    return prefix;
  }

  const planner: Planner = async (request, context) => {
    const { system, shown } = prefixOf(request);
    const held = <T>(work: Promise<T>) => context.hold?.(work) ?? work;
    const matches = shown.forGoal ? await held(shown.forGoal(request.goal)) : '';
    const firstAskedAt = request.turns.find(({ askedAt }) => askedAt !== undefined)?.askedAt ?? request.now;
    const opening = `${matches}${dateLine(firstAskedAt, request.timeZone)}${goalText(request)}`;
    const { thread = [], tools, attachments, steps, scripts } = request;
    const preamble = (maxChars: number) => threadText(thread, tools, maxChars);
    const history = (maxChars: number) => conversation(request, maxChars);
    const outputs = () => [
      ...steps.map(({ output }) => output),
      // A script may return what an earlier turn's tool did.
      ...scripts.map(({ ending }) => (ending?.kind === 'returned' ? ending.value : undefined)),
    ];
    const onText = context.onText && answerReader(context.onText);
    const prompt = { system, preamble, opening, history, attachments, outputs, onText };
    return held(readDecision(await callModel(prompt, context)));
  };
  return Object.assign(planner, { model });
}
