// Builds an agent from flags, for every command that starts or carries on a run.
import { PlanchartError } from '../../machines/errors.js';
import { isObject, setFields } from '../../machines/json.js';
import { type Agent, createAgent } from '../agent/agent.js';
import type { AgentOptions } from '../agent/options.js';
import type { Store } from '../stores/store.js';
import type { McpTools } from '../tools/mcp.js';
import type { AgentFlags } from './flags.js';
import { misuse } from './lifetime.js';
import { modelOf } from './model.js';
import { divertOutput, note } from './output.js';
import { useProxy } from './proxy.js';

export interface LoadedAgent {
  /** The agent over a store; without one, in memory. */
  on(store?: Store): Agent;
  /** False if there is no model or planner, so that only a given plan can run. */
  canPlan: boolean;
  /** Stops the MCP servers. */
  close(): Promise<void>;
}

const undoOnAbortOf = { ask: 'ask', always: true, never: false } as const;

async function onSignIn({ server, url }: { server: string; url: string }): Promise<void> {
  note(`To sign in to the MCP server "${server}", open ${url}`);
  // Without a browser, the person still has the address.
  if (process.stderr.isTTY) await (await import('open')).default(url).catch(() => {});
}

async function startServers(files: string[] = []): Promise<McpTools> {
  if (!files.length) return { tools: {}, close: async () => {} };
  const { mcpTools, readMcpConfig } = await import('../tools/mcp.js');
  const configs = files.map((file) => readMcpConfig(file));
  const servers = configs.flatMap(({ mcpServers }) => Object.entries(mcpServers));
  const [twice] = servers.find(([name], at) => servers.findIndex(([other]) => other === name) !== at) ?? [];
  if (twice) throw misuse(`Two --mcp files name a server "${twice}". Rename one.`);
  const bad = configs.findIndex(({ overrides = {} }) => !isObject(overrides));
  if (bad >= 0) throw misuse(`${files[bad]}: "overrides" must be an object, by the tools' full names.`);
  const overrides = Object.fromEntries(configs.flatMap((config) => Object.entries(config.overrides ?? {})));
  return mcpTools({ mcpServers: Object.fromEntries(servers), overrides, onWarning: note, onSignIn });
}

/** A config's options, with the flags laid over them. */
function withFlags(config: Partial<AgentOptions>, flags: AgentFlags, mustPlan: boolean): Partial<AgentOptions> {
  const { model, instructions, approval, concurrency, timeZone } = flags;
  if (!model && (flags.baseUrl || flags.apiKeyEnv || flags.price)) {
    throw misuse('--base-url, --api-key-env and --price describe a model. Name it with --model.');
  }
  const limits = setFields({
    replans: flags.maxReplans,
    toolCalls: flags.maxToolCalls,
    modelCalls: flags.maxModelCalls,
    tokens: flags.maxTokens,
    usd: flags.maxUsd,
    activeMs: flags.maxTime,
  });
  const budget = Object.entries(limits).map(([kind, most]) => [kind, most === 'none' ? Infinity : most]);
  return {
    ...config,
    ...setFields({
      instructions,
      approval,
      concurrency,
      timeZone,
      mode: flags.incremental ? 'incremental' : undefined,
    }),
    ...(flags.undoOnAbort && { undoOnAbort: undoOnAbortOf[flags.undoOnAbort] }),
    ...(model && { model: modelOf(model, flags, mustPlan), planner: undefined }),
    ...(budget.length > 0 && { budget: { ...config.budget, ...Object.fromEntries(budget) } }),
  };
}

/** Loads `--config` and starts the `--mcp` servers. `mustPlan` refuses flags that give no usable model. */
export async function loadAgent(flags: AgentFlags, { mustPlan = false } = {}): Promise<LoadedAgent> {
  await useProxy();
  if (flags.config) divertOutput();
  const config = flags.config ? await (await import('./config.js')).loadConfig(flags.config) : {};
  const options = withFlags(config, flags, mustPlan);
  const canPlan = Boolean(options.model ?? options.planner);
  if (mustPlan && !canPlan) {
    throw misuse(
      'Nothing can plan this run. Give --model (with --base-url for a local server), a --config with a model, or a --plan. To look around with none of them, try: planchart demo',
    );
  }
  if (flags.model && typeof flags.maxUsd === 'number' && !(await options.model?.hasPrice?.())) {
    throw misuse(
      `The price of "${flags.model}" is not known, so --max-usd cannot be kept. Give --price, or use --max-tokens.`,
    );
  }
  const own = options.tools ?? {};
  if (!isObject(own)) throw misuse(`${flags.config}: "tools" must be an object of tools by name, as in { search }.`);
  const servers = await startServers(flags.mcp);
  const on = (store?: Store) =>
    createAgent({
      ...options,
      tools: { ...options.tools, ...servers.tools },
      store,
    });
  try {
    const clash = Object.keys(servers.tools).find((name) => Object.hasOwn(own, name));
    if (clash) throw misuse(`the tool "${clash}" has the name of an MCP server's tool. Rename one.`);
    // Bad options are refused before any database is made.
    on();
  } catch (error) {
    await servers.close();
    throw error instanceof PlanchartError && flags.config ? misuse(`${flags.config}: ${error.message}`) : error;
  }
  return { on, canPlan, close: servers.close };
}
