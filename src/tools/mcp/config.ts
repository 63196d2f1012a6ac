import { parseEnv } from 'node:util';
import { z } from 'zod';
import { PlanchartError } from '../../../machines/errors.js';
import { isObject, type Json, type JsonObject } from '../../../machines/json.js';
import { longestDelayMs } from '../../../machines/limits.js';
import { readTextFile } from '../json-file.js';
import { expand } from './variables.js';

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
  /** `sse` goes straight to the older HTTP transport, which is otherwise tried second. */
  type?: string;
  /** For a server that does not register clients by itself. `false` never signs in. */
  oauth?:
    | false
    | {
        clientId?: string;
        clientSecret?: string;
        scopes?: string | readonly string[];
        callbackPort?: number;
        redirectUri?: string;
      };
  /** Raises its tools' `timeoutMs` above the default of 60,000 ms. */
  timeout?: number;
  disabled?: boolean;
  /** The only tools to offer, by the server's own names. */
  includeTools?: readonly string[];
  /** Tools to leave out, by the server's own names. */
  disabledTools?: readonly string[];
}

export interface OAuthSettings {
  clientId?: string;
  clientSecret?: string;
  scope?: string;
  redirectUri?: string;
}

interface Common {
  name: string;
  timeoutMs?: number;
  /** Absent if every tool may be offered. */
  includeTools?: string[];
  disabledTools: string[];
  /** The server's keys, each with a name to show in its place. */
  secrets: Map<string, string>;
}

export type HttpEndpoint = Common & { url: URL; headers: Headers; sse: boolean; oauth?: OAuthSettings };
/** A checked server with its variables filled in. */
export type Endpoint =
  HttpEndpoint | (Common & { command: string; args: string[]; env: Record<string, string>; cwd?: string });

const text = z.string('must be text');
const scalar = z
  .union([z.string(), z.number(), z.boolean()], 'must be text')
  .transform(String)
  .refine((value) => !value.includes('\0'), 'must not hold a null character');
const table = z.record(z.string(), scalar.nullish(), 'must be an object of names and values');
const names = z.array(text, 'must be a list of names');
const oauthFields = z.object(
  {
    enabled: z.boolean('must be true or false').default(true),
    clientId: text.optional(),
    clientSecret: text.optional(),
    scopes: z.union([text, names], 'must be a list of names').optional(),
    callbackPort: z.int('must be a port number').min(1, 'is no port').max(65_535, 'is no port').optional(),
    redirectUri: text
      .regex(
        /^http:\/\/(localhost|127\.0\.0\.1):\d+(\/|$)/,
        'must start with http://localhost:PORT or http://127.0.0.1:PORT',
      )
      .optional(),
  },
  'must be an object, or false',
);
const fields = z.object(
  {
    command: text.min(1, 'is empty').optional(),
    args: z.array(scalar, 'must be a list, such as ["-y", "some-server"]').default([]),
    env: table.default({}),
    envFile: text.optional(),
    cwd: text.optional(),
    url: text.optional(),
    headers: table.default({}),
    type: text
      .regex(/^(stdio|local|remote|sse|(streamable[-_]?)?http)$/i, 'must be "stdio", "http" or "sse"')
      .optional(),
    oauth: oauthFields.prefault({}),
    timeout: z.number('must be a number of milliseconds').optional(),
    disabled: z.boolean('must be true or false').optional(),
    includeTools: names.optional(),
    tools: names.optional(),
    disabledTools: names.default([]),
    excludeTools: names.default([]),
  },
  'must be an object with a "command" or a "url"',
);
/** Settings of other MCP clients that mean nothing here. */
const foreign = /^(alwaysAllow|autoApprove|description|name|dev|gallery|version|trust|source)$/;

const refuse = (name: string, cause: string) =>
  new PlanchartError('invalid-options', `MCP server "${name}": ${cause}.`);

/** Replaces the server's keys in a text with their names. */
export function redact({ secrets }: Endpoint, message: string): string {
  // Shorter values, such as "1" and "true", are no secret, and hiding them would garble every message.
  const hidden = [...secrets].filter(([value]) => value.length >= 6).sort(([a], [b]) => b.length - a.length);
  return hidden.reduce((rest, [value, key]) => rest.replaceAll(value, () => `[${key}]`), message);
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

const withoutNulls = (entry: JsonObject) =>
  Object.fromEntries(Object.entries(entry).filter(([, value]) => value != null));

/** An entry with other clients' names for a field changed to ours. */
function renamed(entry: JsonObject): Record<string, Json | undefined> {
  const { serverUrl, httpUrl, auth, oauth = auth, enabled: _, ...given } = withoutNulls(entry);
  // Cursor writes these in capitals.
  const { CLIENT_ID, CLIENT_SECRET, ...settings } = isObject(oauth) ? withoutNulls(oauth) : {};
  return {
    url: serverUrl ?? httpUrl,
    oauth: isObject(oauth)
      ? ({ clientId: CLIENT_ID, clientSecret: CLIENT_SECRET, ...settings } as JsonObject)
      : typeof oauth === 'boolean'
        ? { enabled: oauth }
        : oauth,
    ...given,
  };
}

/** The tools that every given list allows. Copilot writes "*" for all, and Gemini's CLI allows `name(arguments)`. */
function allowedBy(...given: (string[] | undefined)[]): string[] | undefined {
  const lists = given.flatMap((list) =>
    list && !list.includes('*') ? [list.map((name) => name.replace(/\(.*/s, ''))] : [],
  );
  return lists[0]?.filter((name) => lists.every((list) => list.includes(name)));
}

/** Checks one server's entry; `undefined` if it is disabled. No error holds a value, since any of them may be a key. */
export function toEndpoint(name: string, entry: unknown, warn: (message: string) => void): Endpoint | undefined {
  if (isObject(entry) && (entry.disabled === true || entry.enabled === false)) return undefined;
  const given = isObject(entry) ? renamed(entry) : {};
  const { data: server, error } = fields.safeParse(isObject(entry) ? given : entry);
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
  const fill = (value: string, isScript?: boolean) => {
    try {
      return expand(value, (found, variable) => secrets.set(found, variable), isScript);
    } catch (error) {
      throw refuse(name, (error as Error).message);
    }
  };
  // Copilot takes a bare name with this prefix for one of its secrets.
  const fillAll = (values: typeof server.env): Record<string, string> =>
    Object.fromEntries(
      Object.entries(values).flatMap(([key, value]) =>
        value == null ? [] : [[key, fill(value.replace(/^COPILOT_MCP_\w+$/, '$$$&'))]],
      ),
    );
  const common: Common = {
    name,
    // Some clients count this in seconds, so it never shortens a call.
    ...(server.timeout && server.timeout > 60_000 && { timeoutMs: Math.min(server.timeout, longestDelayMs) }),
    includeTools: allowedBy(server.includeTools, server.tools),
    disabledTools: [...server.disabledTools, ...server.excludeTools],
    secrets,
  };
  const { command, url } = server;
  if (url !== undefined && command === undefined) {
    const address = addressOf(name, fill(url), fillAll(server.headers), secrets);
    const { enabled, clientId, clientSecret, scopes = [], callbackPort, redirectUri } = server.oauth;
    const oauth = {
      clientId: clientId && fill(clientId),
      clientSecret: clientSecret && fill(clientSecret),
      scope: [scopes].flat().join(' '),
      redirectUri: redirectUri ?? (callbackPort ? `http://localhost:${callbackPort}/callback` : undefined),
    };
    if (oauth.clientSecret) secrets.set(oauth.clientSecret, 'clientSecret');
    const signsIn = enabled && !address.headers.has('authorization');
    return { ...common, ...address, sse: /^sse$/i.test(server.type ?? ''), ...(signsIn && { oauth }) };
  }
  if (command === undefined || url !== undefined) {
    throw refuse(name, 'give either a "command" to start or a "url" to call');
  }
  const fromFile = server.envFile ? (parseEnv(readTextFile(fill(server.envFile))) as Record<string, string>) : {};
  const env = { ...fromFile, ...fillAll(server.env) };
  const args = server.args.map((arg, i) => fill(arg, /^-[a-z]*c$/.test(server.args[i - 1] ?? '')));
  const program = { command: fill(command), args, cwd: server.cwd && fill(server.cwd) };
  for (const [key, value] of Object.entries(env)) secrets.set(value, key);
  return { ...common, ...program, env };
}
