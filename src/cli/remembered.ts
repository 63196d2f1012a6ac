// A run remembers its flags. They start programs and say where keys and prompts go, and a database may come from
// anybody, so they are sealed with a secret that only this user's account holds.
import { createHmac, randomBytes } from 'node:crypto';
import { existsSync, linkSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import { isObject, type Json, type JsonObject } from '../../machines/json.js';
import type { RunState } from '../../machines/run/state.js';
import { type AgentFlags, agentFlagsOf, agentOptions } from './flags.js';
import { misuse, startedIn } from './lifetime.js';
import { publicUrl } from './model.js';
import { note, safeJson } from './output.js';

/** The flags to build a run's agent from, and the folder that its tools work in. */
export interface Recalled {
  flags: AgentFlags;
  folder: string;
}

const secretFile = () => join(process.env.XDG_STATE_HOME || join(homedir(), '.local', 'state'), 'planchart', 'secret');

function makeSecret(file: string): void {
  mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
  // Linked into place, so that first runs that start together all read one whole secret.
  const draft = `${file}.${randomBytes(6).toString('hex')}`;
  writeFileSync(draft, randomBytes(32), { mode: 0o600 });
  try {
    linkSync(draft, file);
  } catch (error) {
    if (!existsSync(file)) throw error;
  } finally {
    rmSync(draft);
  }
}

const sealOf = (id: string, { flags, folder }: Recalled): string =>
  createHmac('sha256', readFileSync(secretFile()))
    .update(JSON.stringify([id, folder, flags]))
    .digest('base64url');

/** The agent's flags among a command's, with paths that hold in any folder. */
export function absolute(given: AgentFlags): AgentFlags {
  const flags = agentFlagsOf(given);
  if (flags.config) flags.config = resolve(startedIn, flags.config);
  if (flags.mcp) flags.mcp = flags.mcp.map((file) => resolve(startedIn, file));
  return flags;
}

/** The agent's flags among a command's, as they would be typed in any folder, with no key. */
export function wordsOf(given: AgentFlags): string[] {
  const flags = absolute(given);
  const { baseUrl, price, maxTime } = flags;
  const typed: Record<string, unknown> = {
    ...flags,
    baseUrl: baseUrl && publicUrl(baseUrl),
    price: price?.join(),
    maxTime: typeof maxTime === 'number' ? `${maxTime}ms` : maxTime,
  };
  return agentOptions.flatMap((option) =>
    [typed[option.attributeName()] ?? []]
      .flat()
      .flatMap((value) => [`--${option.name()}`, ...(value === true ? [] : [String(value)])]),
  );
}

/** The `meta` of a new run. */
export function remember(id: string, { flags: given, folder }: Recalled, canPlan = true): JsonObject {
  const flags = absolute(given);
  // Otherwise a shell without OPENAI_BASE_URL would send the rest of a local run to OpenAI.
  const baseUrl = flags.model && (flags.baseUrl ?? process.env.OPENAI_BASE_URL?.trim());
  if (baseUrl) flags.baseUrl = publicUrl(baseUrl);
  if (given.baseUrl && new URL(given.baseUrl).search !== new URL(publicUrl(given.baseUrl)).search) {
    note('The query of --base-url may hold a key, so it is not remembered. Give it again to carry this run on.');
  }
  const recalled = { flags, folder };
  let seal = '';
  try {
    if (!existsSync(secretFile())) makeSecret(secretFile());
    seal = sealOf(id, recalled);
  } catch (error) {
    note(`Carrying this run on will need --trust, as its flags cannot be sealed: ${(error as Error).message}`);
  }
  return { cli: { ...recalled, seal, ...(!canPlan && { canPlan }) } } as unknown as JsonObject;
}

/** The `meta` of a fork. A seal holds for one id, and what a program put there stays, as its tools may need it. */
export function rememberForFork(
  { about: { meta = {} } }: RunState,
  id: string,
  point: Recalled,
  canPlan: boolean,
): Json {
  return isObject(meta) ? { ...meta, ...remember(id, point, canPlan) } : meta;
}

/** Whether the run was started with no model or planner, and has had none since. It takes no loading of its agent. */
export const lacksPlanner = ({ about: { meta }, usage }: RunState): boolean =>
  isObject(meta) && isObject(meta.cli) && meta.cli.canPlan === false && !usage.modelCalls;

function memoryOf({ about: { meta } }: RunState): (Recalled & { seal: unknown }) | undefined {
  const kept = isObject(meta) ? meta.cli : undefined;
  if (!isObject(kept) || !isObject(kept.flags) || typeof kept.folder !== 'string') return undefined;
  return { flags: agentFlagsOf(kept.flags), folder: kept.folder, seal: kept.seal };
}

/** What a run remembers, under the flags given now. If that cannot be used, the given flags must name the tools. */
export function recall(run: RunState, given: AgentFlags & { trust?: boolean }): Recalled {
  const { id } = run.about;
  const flags = absolute(given);
  const kept = memoryOf(run);
  const instead = (obstacle: string): Recalled => {
    if (flags.config || flags.mcp) return { flags, folder: startedIn };
    throw misuse(`Run "${id}" ${obstacle} its tools with --config or --mcp, and its model.`);
  };
  if (!kept) return instead('was not started by "planchart run", so it remembers no flags. Give');
  if (!given.trust && !(existsSync(secretFile()) && kept.seal === sealOf(id, kept))) {
    const shown = safeJson({ folder: kept.folder, ...kept.flags }, 2);
    return instead(
      `was not started by this user on this machine, and its flags can run programs and send keys elsewhere:\n${shown}\nIf you trust them, add --trust. Or give`,
    );
  }
  if (!existsSync(kept.folder)) return instead(`works in ${kept.folder}, which is gone. Put that back, or give`);
  // A key is for the server that it was given with.
  const isMoved = flags.baseUrl && publicUrl(flags.baseUrl) !== kept.flags.baseUrl;
  return { flags: { ...kept.flags, ...(isMoved && { apiKeyEnv: undefined }), ...flags }, folder: kept.folder };
}
