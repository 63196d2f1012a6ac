import { briefing } from './briefing.js';
import { modelCaller, type PromptOptions } from './call.js';
import type { Model } from './model.js';
import { readDecision, replyShape } from './reply.js';
import type { Planner, PlanRequest, ToolSpec } from './roles.js';
import type { Shape } from './shape.js';
import { situation } from './situation.js';

interface Prefix extends Pick<PlanRequest, 'mode' | 'canDerive' | 'instructions'> {
  system: string;
  schema: Shape;
}

const prefixes = new WeakMap<ToolSpec[], Prefix>();

function prefixOf(request: PlanRequest): Prefix {
  const { tools, mode, canDerive, instructions } = request;
  const known = prefixes.get(tools);
  if (known?.mode === mode && known.canDerive === canDerive && known.instructions === instructions) return known;
  const schema = replyShape(tools.map(({ name }) => name));
  const prefix = { mode, canDerive, instructions, system: briefing(request), schema };
  prefixes.set(tools, prefix);
  return prefix;
}

/** A planner played by a model: one call for each decision. */
export function modelPlanner(model: Model, options: PromptOptions = {}): Planner {
  const callModel = modelCaller('modelPlanner', model, options);
  const planner: Planner = async (request, context) => {
    const { system, schema } = prefixOf(request);
    const history = (maxChars: number) => situation(request, maxChars);
    return readDecision(
      await callModel({ system, schema, opening: `Goal: ${request.goal}\n`, history }, context),
      request,
    );
  };
  return Object.assign(planner, { model });
}
