// How much a prompt says of the tools. A large catalogue is listed briefly, and only its best matches are described.
import { isObject } from '../../machines/json.js';
import { line, omitted } from './preview.js';
import type { ToolSpec } from './roles.js';
import { callee, signature } from './signature.js';

/** The share of the room that the brief list may take. */
const listShare = 0.4;
const summaryChars = 80;
/** How many tools a search by words describes. */
const mostFound = 8;

interface Catalogue {
  signatures: Map<ToolSpec, string>;
  search?: Promise<(text: string) => ToolSpec[]>;
}

const catalogues = new WeakMap<ToolSpec[], Catalogue>();

function catalogueOf(tools: ToolSpec[]): Catalogue {
  const catalogue = catalogues.get(tools) ?? { signatures: new Map(tools.map((tool) => [tool, signature(tool)])) };
  catalogues.set(tools, catalogue);
  return catalogue;
}

/** The tools that `text` names, and those that match its words, best first. */
async function find(tools: ToolSpec[], text: string): Promise<{ named: ToolSpec[]; matching: ToolSpec[] }> {
  const catalogue = catalogueOf(tools);
  catalogue.search ??= import('./tool-search.js').then(({ toolSearch }) => toolSearch(tools));
  const words = new Set([text, ...text.split(/[^\w$./:-]+/), ...text.split(/[^\w$]+/)]);
  const search = await catalogue.search;
  const matching = search(text);
  // Tools with like names are used together: a goal that leads to search_events may need delete_event.
  const related = search(
    matching
      .slice(0, 3)
      .map(({ name }) => name)
      .join(' '),
  );
  return { named: tools.filter(({ name }) => words.has(name)), matching: [...matching, ...related] };
}

/** Describes tools in their order while they fit. Several servers may offer the same tool, which is described once. */
function describe(tools: ToolSpec[], chosen: ToolSpec[], maxChars: number, most = Infinity): string[] {
  const { signatures } = catalogueOf(tools);
  const firstNames = new Map<string, string>();
  const texts: string[] = [];
  let room = maxChars;
  for (const tool of new Set(chosen)) {
    const whole = signatures.get(tool) ?? '';
    const body = whole.replace(`\n${callee(tool.name)}(`, '');
    const twin = firstNames.get(body);
    const text = twin ? line(`${callee(tool.name)}: described as ${twin} is`, 500) : whole;
    if (text.length >= room || (!twin && firstNames.size >= most)) continue;
    if (!twin) firstNames.set(body, callee(tool.name));
    texts.push(text);
    room -= text.length + 1;
  }
  return texts;
}

function briefCall({ name, input }: ToolSpec): string {
  const names = Object.keys(isObject(input.properties) ? input.properties : {});
  return `${callee(name)}({${names.join()}})`;
}

const summaryOf = ({ description }: ToolSpec) =>
  [...(description.trim().split(/\.\s|\n/)[0] ?? '')].slice(0, summaryChars).join('');

/** The fullest list that fits: with each tool's first sentence, with its arguments' names, or of names alone. */
function briefList(tools: ToolSpec[], maxChars: number): string {
  for (const write of [(tool: ToolSpec) => `${briefCall(tool)} // ${summaryOf(tool)}`, briefCall]) {
    const list = tools.map((tool) => line(write(tool), 1000)).join('\n');
    if (list.length <= maxChars) return list;
  }
  let room = maxChars;
  const names = tools.map(({ name }) => line(name, 250));
  const shown = names.filter((name) => {
    room -= name.length + 1;
    return room >= 0;
  });
  return `${shown.join(' ')}${shown.length < names.length ? ` and ${names.length - shown.length} more` : ''}`;
}

export interface ToolText {
  /** The same for every goal, so that providers can cache it. */
  fixed: string;
  /** Present when `fixed` only lists the tools. */
  forGoal?(goal: string): Promise<string>;
}

/** What a prompt says of `tools`, in about `maxChars` at most. */
export function toolText(tools: ToolSpec[], maxChars: number): ToolText {
  const all = [...catalogueOf(tools).signatures.values()].join('\n');
  if (all.length <= maxChars) return { fixed: all || 'none' };
  const fixed = briefList(tools, maxChars * listShare);
  async function forGoal(goal: string): Promise<string> {
    const { named, matching } = await find(tools, goal);
    const texts = describe(tools, [...named, ...matching], maxChars - fixed.length);
    return `Tools that may serve the goal:\n${[...texts, omitted(tools.length - texts.length, 'tools')].join('\n')}\n\n`;
  }
  return { fixed, forGoal };
}

/** What a script's `describeTools(query)` gives: the tools that the query names, or else the best matches of its words. */
export async function describeTools(tools: ToolSpec[], query: string): Promise<string[]> {
  const { named, matching } = await find(tools, query);
  const words = query.split(/[\s,]+/).filter(Boolean);
  const isOnlyNames = named.length >= words.length;
  return describe(tools, isOnlyNames ? named : [...named, ...matching], Infinity, named.length + mostFound);
}
