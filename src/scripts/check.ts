// Finds what is wrong with a script before any of it runs: its syntax, its names and its literal arguments.
import type { AnyNode, CallExpression } from 'acorn';
import { getOwn, type Json } from '../../machines/json.js';
import { limits } from '../../machines/limits.js';
import type { Validation } from '../../machines/plan/arguments.js';
import { calleeOf, isBareName, scriptGlobals } from '../../machines/plan/script.js';
import { clip, listed } from '../../machines/text.js';
import { nearest } from '../tools/nearest.js';
import { parseJson } from '../tools/parse-json.js';
import { ignoredCallback, isLookedInto } from './awaits.js';
import { literalIssues } from './literals.js';
import { calleeName, isFunction, parseScript, ScriptSyntaxError, topLevelNames } from './parse.js';
import { bindingAt, type Found, type Survey, survey } from './survey.js';

export interface ScriptChecking {
  tools: ReadonlySet<string>;
  /** The run's earlier scripts, whose top-level names this one has. */
  earlier: string[];
  oneCall: boolean;
  canDerive: boolean;
  /** Why this tool may not be called in this run, if it may not. */
  barred(tool: string): string | undefined;
  validate(tool: string, args: Json): Validation | Promise<Validation>;
}

const hints: Record<string, string> = {
  setTimeout: 'Use await sleep(ms).',
  setInterval: 'Use await sleep(ms) in a loop.',
  Intl: 'Use toLocaleString or localeCompare.',
  structuredClone: 'Use JSON.parse(JSON.stringify(value)).',
  ...Object.fromEntries(
    ['fetch', 'require', 'process', 'window'].map((name) => [name, 'A script reaches nothing but its tools.']),
  ),
};

const isConditional = ({ type }: AnyNode) => /^(If|Switch|Conditional|Logical|Catch|Chain)|Function/.test(type);

/** The top-level names of `scripts`. It reads them newest first, and only until it has found all that are `wanted`. */
async function namesIn(scripts: string[], wanted: string[]): Promise<Set<string>> {
  const names = new Set<string>();
  for (let i = scripts.length - 1; i >= 0 && !wanted.every((name) => names.has(name)); i--)
    for (const { name } of (await parseScript(scripts[i] as string)).flatMap(topLevelNames)) names.add(name);
  return names;
}

class Check {
  readonly problems = new Set<string>();
  private readonly found: Survey;
  private readonly checking: ScriptChecking;

  constructor(found: Survey, checking: ScriptChecking) {
    this.found = found;
    this.checking = checking;
  }

  /** Names that exist nowhere, not even among those that the run's earlier scripts left. */
  async names(): Promise<void> {
    const { bindings, names, imports } = this.found;
    const isFree = (name: string) => !bindings.has(name) && !scriptGlobals.has(name) && !this.isBareTool(name);
    const earlier = await namesIn(this.checking.earlier, names.map(({ node }) => node.name).filter(isFree));
    const seen = new Set([...bindings.keys(), ...earlier]);
    const variables = [...seen];
    for (const node of imports) this.complain(node, 'imports, but a script reaches nothing but its tools.');
    for (const { node, around } of names) {
      const { name } = node;
      const parent = around.at(-1);
      if (seen.has(name) || (parent?.type === 'UnaryExpression' && parent.operator === 'typeof')) continue;
      seen.add(name);
      if (name === 'derive' && !this.checking.canDerive)
        this.complain(node, 'uses derive, but the agent has no model for it.');
      if (scriptGlobals.has(name) || this.isBareTool(name) || this.problems.size >= limits.problems) continue;
      const near = parent?.type === 'CallExpression' && parent.callee === node ? undefined : nearest(name, variables);
      const hint = getOwn(hints, name) ?? (near ? `Did you mean ${near}?` : this.offer(name));
      this.complain(node, `uses "${clip(name)}", which does not exist. ${hint}`);
    }
  }

  /** A whole number that would be rounded may be an id. So may any number that is passed to a tool. */
  numbers(): void {
    for (const { node, around } of this.found.numbers) {
      const { raw = '' } = node;
      if (!/^([1-9]\d*|0)(\.\d+)?$/.test(raw) || typeof parseJson(raw) !== 'string') continue;
      const user = around.findLast(({ type }) => !/^(Property|(Object|Array|Unary)Expression)$/.test(type));
      if (!raw.includes('.') || (user && this.toolOf({ node: user, around })))
        this.complain(node, `has the number ${clip(raw)}, which JavaScript would round. Write it in quotes.`);
    }
  }

  /** Promises that nothing waits for, or that are taken for their results. */
  awaits(): void {
    const missing = ({ node }: Found, name: string) =>
      this.complain(node, `uses the promise of ${name} in place of its result. An await is missing.`);
    for (const call of this.found.calls) {
      const method = ignoredCallback(call.node);
      const advice = 'Use a for…of loop, or await Promise.all(items.map(…)).';
      if (method) this.complain(call.node, `gives ${method} an async function, which it does not await. ${advice}`);
      const name = this.promiser(call);
      if (name && isLookedInto(call)) missing(call, name);
      if (name === 'sleep' && call.around.at(-1)?.type === 'ExpressionStatement')
        this.complain(call.node, 'does not wait for its sleep. An await is missing.');
    }
    for (const use of this.found.names.filter(isLookedInto)) {
      const value = bindingAt(this.found, use.node.name, use.around)?.value;
      const name = value && this.promiser({ node: value, around: use.around });
      if (name) missing(use, name);
    }
  }

  /** A variable that hides a tool or a built-in from a call, or a function that was meant to wrap one and calls itself. */
  hiding(): void {
    for (const { node, around } of this.found.calls) {
      const { name = '', isTool } = calleeName(node) ?? {};
      if (isTool || !(this.isBareTool(name) || /^(finish|sleep|derive|undo)$/.test(name))) continue;
      const binding = bindingAt(this.found, name, around);
      if (!binding || (isFunction(binding.value) && !around.includes(binding.value))) continue;
      this.complain(
        node,
        `calls ${name}, but the script has a variable of that name, which hides it. Rename the variable.`,
      );
    }
  }

  async calls(): Promise<void> {
    const { tools, barred, validate, oneCall } = this.checking;
    let certainCalls = 0;
    for (const call of this.found.calls) {
      const tool = this.toolOf(call);
      if (tool === undefined || this.problems.size >= limits.problems) continue;
      const problem = tools.has(tool)
        ? (barred(tool) ?? (await badArguments(call.node, tool, validate)))
        : `calls the tool "${clip(tool)}", which does not exist. ${this.offer(tool)}`;
      if (problem) this.complain(call.node, problem);
      if (oneCall && !call.around.some(isConditional) && ++certainCalls > 1)
        this.complain(call.node, 'makes a second call. Make one call at a time: only the next thing to do.');
    }
  }

  private complain(node: AnyNode, problem: string): void {
    this.problems.add(`Line ${node.loc?.start.line} ${problem}`);
  }

  private isBareTool(name: string): boolean {
    return this.checking.tools.has(name) && isBareName(name);
  }

  private offer(name: string): string {
    const tools = [...this.checking.tools];
    const near = nearest(name, tools);
    return near ? `Did you mean ${calleeOf(near)}?` : `The tools are: ${listed(tools.map(calleeOf))}.`;
  }

  /** The tool that a call is meant for. */
  private toolOf({ node, around }: Found): string | undefined {
    const { name, isTool } = calleeName(node) ?? {};
    if (name === undefined || bindingAt(this.found, isTool ? 'tools' : name, around)) return undefined;
    return isTool || this.isBareTool(name) ? name : undefined;
  }

  /** The name that a call calls, if it is sure to give a promise. */
  private promiser(call: Found): string | undefined {
    const { name = '' } = calleeName(call.node) ?? {};
    const own = bindingAt(this.found, name, call.around);
    const isAsync = own
      ? isFunction(own.value) && own.value.async && !own.value.generator
      : /^(sleep|derive|undo)$/.test(name);
    return isAsync ? name : this.toolOf(call);
  }
}

async function badArguments(call: CallExpression, tool: string, validate: ScriptChecking['validate']) {
  const issues = await literalIssues(call, (args) => validate(tool, args));
  return issues && `has bad arguments for ${calleeOf(tool)}: ${issues}`;
}

export async function scriptProblems(script: string, checking: ScriptChecking): Promise<string[]> {
  if (script.length > limits.scriptChars)
    return [`The script has ${script.length} characters; the limit is ${limits.scriptChars}.`];
  const parts = await parseScript(script).catch((error: Error) =>
    error instanceof ScriptSyntaxError ? error : Promise.reject(error),
  );
  if (parts instanceof Error) return [parts.message];
  if (parts.every(({ tree }) => !tree.body.length)) return ['The script is empty. Call tools, or give an answer.'];
  const check = new Check(survey(parts), checking);
  await check.names();
  check.hiding();
  check.awaits();
  check.numbers();
  await check.calls();
  return [...check.problems].slice(0, limits.problems);
}
