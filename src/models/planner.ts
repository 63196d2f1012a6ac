import { orInfinity, wholeNumber } from '../option-rules.js';
import { answerReader } from './answer-reader.js';
import { briefing, type Terms } from './briefing.js';
import { modelCaller, type PromptOptions } from './call.js';
import { type ToolText, toolText } from './catalogue.js';
import { conversation, dateLine } from './conversation.js';
import type { Model } from './model.js';
import { readDecision } from './reply.js';
import type { Planner, PlanRequest, ToolSpec } from './roles.js';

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
    const opening = `${matches}${dateLine(firstAskedAt, request.timeZone)}Goal: ${request.goal}\n`;
    const history = (maxChars: number) => conversation(request, maxChars);
    const outputs = () => request.steps.map(({ output }) => output);
    const onText = context.onText && answerReader(context.onText);
    return held(readDecision(await callModel({ system, opening, history, outputs, onText }, context)));
  };
  return Object.assign(planner, { model });
}
