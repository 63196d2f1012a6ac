import { homedir } from 'node:os';
import { basename, dirname, resolve, sep } from 'node:path';
import { parseEnv } from 'node:util';
import { z } from 'zod';
import { PlanchartError } from '../../../machines/errors.js';
import { getOwn, isObject, type Json, mapValues } from '../../../machines/json.js';
import { readJsonFile, readTextFile } from '../json-file.js';

/** One server, as in an `mcp.json`: a `command` to start, or a `url` to call. Text may hold `${NAME}` or `${env:NAME}`. */
export interface McpServer {
  command?: string;
  args?: readonly (string | number)[];
  /** Added to the few variables, such as PATH and HOME, that a server inherits. */
  env?: Record<string, string | number | boolean | null | undefined>;
  /** A dotenv file, read before `env`. */
  envFile?: string;
  cwd?: string;
  url?: string;
  headers?: Record<string, string | undefined>;
  /** Only `sse`, the older HTTP transport, needs saying. */
  type?: string;
  disabled?: boolean;
  /** Tools to leave out, by the server's own names. */
  disabledTools?: readonly string[];
}

/** A checked server with its variables filled in. */
export type Endpoint = {
  name: string;
  disabledTools: string[];
  /** Replaces the server's keys in a text with their names. */
  redact(text: string): string;
} & (
  | { command: string; args: string[]; env: Record<string, string>; cwd?: string }
  | { url: URL; headers: Headers; sse: boolean }
);

const text = z.string('must be text');
const scalar = z
  .union([z.string(), z.number(), z.boolean()], 'must be text')
  .transform(String)
  .refine((value) => !value.includes('\0'), 'must not hold a null character');
const table = z.record(z.string(), scalar.nullish(), 'must be an object of names and values');
const fields = z.object(
  {
    command: text.min(1, 'is empty').optional(),
    args: z.array(scalar, 'must be a list, such as ["-y", "some-server"]').default([]),
    env: table.default({}),
    envFile: text.optional(),
    cwd: text.optional(),
    url: text.optional(),
    headers: table.default({}),
    type: text.regex(/^(stdio|sse|(streamable[-_]?)?http)$/i, 'must be "stdio", "http" or "sse"').optional(),
    disabled: z.boolean('must be true or false').optional(),
    disabledTools: z.array(text, 'must be a list of names').default([]),
  },
  'must be an object with a "command" or a "url"',
);
/** Settings of other MCP clients that mean nothing here. */
const foreign = /^(alwaysAllow|autoApprove|timeout|description|name|dev|gallery|version|trust)$/;

const refuse = (name: string, cause: string) =>
  new PlanchartError('invalid-options', `MCP server "${name}": ${cause}.`);

/** Fills in variables, and notes their values in `secrets`. */
function expander(name: string, secrets: Map<string, string>): (value: string) => string {
  const builtIn = { userHome: homedir(), workspaceFolder: process.cwd(), pathSeparator: sep };
  return (value) =>
    value.replace(/\$\{(env:|input:)?([A-Za-z_][\w-]*)(?::-([^}]*))?\}/g, (whole, kind, key, fallback) => {
      const known = kind ? undefined : getOwn(builtIn, key);
      if (known) return known;
      const variable = kind === 'input:' ? key.toUpperCase().replaceAll('-', '_') : key;
      const found = getOwn(process.env, variable);
      if (found) secrets.set(found, variable);
      const filled = found || (fallback ?? found);
      if (filled !== undefined) return filled;
      // Not a variable at all, but part of a script given as an argument.
      if (!kind && /[a-z]/.test(key)) return whole;
      throw refuse(name, `${whole} has no value. Set the environment variable ${variable}`);
    });
}

function redactor(secrets: Map<string, string>): (text: string) => string {
  // Shorter values, such as "1" and "true", are no secret, and hiding them would garble every message.
  const hidden = [...secrets].filter(([value]) => value.length >= 6).sort(([a], [b]) => b.length - a.length);
  return (message) => hidden.reduce((rest, [value, key]) => rest.replaceAll(value, () => `[${key}]`), message);
}

function addressOf(name: string, address: string, given: Record<string, string>, secrets: Map<string, string>) {
  const url = URL.canParse(address) ? new URL(address) : undefined;
  if (!url || !/^https?:$/.test(url.protocol)) throw refuse(name, '"url" must start with http:// or https://');
  if (url.username || url.password) throw refuse(name, '"url" holds a password. Send it in "headers" instead');
  for (const [key, value] of url.searchParams) secrets.set(value, key).set(encodeURIComponent(value), key);
  const headers = new Headers();
  for (const [key, value] of Object.entries(given)) {
    secrets.set(value, key).set(value.trim().replace(/^\w+ /, ''), key);
    try {
      headers.set(key, value);
    } catch {
      throw refuse(name, `the header "${key}" has a line break or another character that HTTP does not allow`);
    }
  }
  return { url, headers };
}

/** Checks one server's entry; `undefined` if it is disabled. No error holds a value, since any of them may be a key. */
export function toEndpoint(name: string, entry: unknown, warn: (message: string) => void): Endpoint | undefined {
  if (isObject(entry) && (entry.disabled === true || entry.enabled === false)) return undefined;
  const { serverUrl, httpUrl, excludeTools, enabled: _, ...given } = isObject(entry) ? entry : {};
  const aliased = { url: serverUrl ?? httpUrl, disabledTools: excludeTools, ...given };
  const { data: server, error } = fields.safeParse(isObject(entry) ? aliased : entry);
  if (error) {
    const problems = error.issues.map(
      ({ path, message }) => `${path.length ? `"${path.join('.')}"` : 'it'} ${message}`,
    );
    throw refuse(name, problems.join('; '));
  }
  for (const key of Object.keys(given).filter((key) => !Object.hasOwn(fields.shape, key) && !foreign.test(key))) {
    warn(`MCP server "${name}": "${key}" is ignored. The fields are: ${Object.keys(fields.shape).join(', ')}.`);
  }
  const secrets = new Map<string, string>();
  const expand = expander(name, secrets);
  const expandAll = (values: typeof server.env): Record<string, string> =>
    Object.fromEntries(Object.entries(values).flatMap(([key, value]) => (value == null ? [] : [[key, expand(value)]])));
  const { command, url, disabledTools } = server;
  if (url !== undefined && command === undefined) {
    const address = addressOf(name, expand(url), expandAll(server.headers), secrets);
    return { name, disabledTools, ...address, sse: /^sse$/i.test(server.type ?? ''), redact: redactor(secrets) };
  }
  if (command === undefined || url !== undefined)
    throw refuse(name, 'give either a "command" to start or a "url" to call');
  const fromFile = server.envFile ? (parseEnv(readTextFile(expand(server.envFile))) as Record<string, string>) : {};
  const env = { ...fromFile, ...expandAll(server.env) };
  const program = { command: expand(command), args: server.args.map(expand), cwd: server.cwd && expand(server.cwd) };
  for (const [key, value] of Object.entries(env)) secrets.set(value, key);
  return { name, disabledTools, ...program, env, redact: redactor(secrets) };
}

/** What a config file holds, ready for `mcpTools`. */
export interface McpConfig {
  mcpServers: Record<string, McpServer>;
  overrides?: Record<string, object | false>;
}

/**
 * Reads an `mcp.json` in the common form (`mcpServers`) or in VS Code's (`servers`). Environment variables stay
 * unfilled until `mcpTools`. Read only a file that the user names: it starts programs.
 */
export function readMcpConfig(file: string): McpConfig {
  const root = readJsonFile(file);
  const { mcpServers, servers, mcp, overrides } = isObject(root) ? root : {};
  const lists = [mcpServers, servers, isObject(mcp) ? mcp.servers : undefined].filter((list) => list !== undefined);
  const [list] = lists;
  if (lists.length !== 1 || !isObject(list)) {
    const example = '{ "mcpServers": { "name": { "command": "...", "args": [] } } }';
    throw new PlanchartError('invalid-options', `${file} must hold one "mcpServers" or "servers" object: ${example}.`);
  }
  const folder = dirname(resolve(file));
  const workspace = /^\.(vscode|cursor)$/.test(basename(folder)) ? dirname(folder) : folder;
  const place = (value: Json): Json => {
    if (typeof value === 'string') return value.replace(/\$\{workspaceFolder\}/g, () => workspace);
    return Array.isArray(value) ? value.map(place) : isObject(value) ? mapValues(value, place) : value;
  };
  return { mcpServers: place(list), ...(overrides !== undefined && { overrides }) } as McpConfig;
}
