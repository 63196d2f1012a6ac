import { basename, dirname, resolve } from 'node:path';
import { PlanchartError } from '../../../machines/errors.js';
import { getOwn, isObject, type Json, type JsonObject, mapValues } from '../../../machines/json.js';
import { readJsonFile } from '../json-file.js';
import type { McpServer } from './config.js';
import { folderVariables } from './variables.js';

/** What a config file holds, ready for `mcpTools`. */
export interface McpConfig {
  mcpServers: Record<string, McpServer>;
  overrides?: Record<string, object | false>;
}

const isServer = (entry: Json) => isObject(entry) && ['command', 'url', 'httpUrl'].some((key) => key in entry);
const objectOf = (value: Json | undefined): JsonObject => (isObject(value) ? value : {});

function serversOf(file: string, root: JsonObject): JsonObject {
  const { overrides: _, inputs: _inputs, $schema: _schema, ...rest } = root;
  // Claude's plugins have their servers at the top level, where one may be called "mcp" or "servers".
  if (
    Object.keys(rest).length > 0 &&
    Object.values(rest).every((entry) => isServer(entry) && !Object.values(objectOf(entry)).some(isServer))
  )
    return rest;
  // Claude Code keeps some servers for each project.
  const project = objectOf(getOwn(objectOf(root.projects), process.cwd()));
  const lists = [root.mcpServers, root.servers, objectOf(root.mcp).servers].filter((list) => list !== undefined);
  const [list = project.mcpServers] = lists;
  if (lists.length <= 1 && isObject(list)) return { ...list, ...objectOf(project.mcpServers) };
  const example = '{ "mcpServers": { "name": { "command": "...", "args": [] } } }';
  throw new PlanchartError('invalid-options', `${file} must hold one "mcpServers" or "servers" object: ${example}.`);
}

/** Gemini's CLI and Claude Code switch servers off outside their entries. */
function isSwitchedOn(name: string, root: JsonObject): boolean {
  const { allowed = root.allowMCPServers, excluded = root.excludeMCPServers } = objectOf(root.mcp);
  const { disabledMcpServers } = objectOf(getOwn(objectOf(root.projects), process.cwd()));
  return (allowed == null || [allowed].flat().includes(name)) && ![excluded, disabledMcpServers].flat().includes(name);
}

/**
 * Reads the MCP servers in a config file of Claude, Cursor, VS Code, Copilot or Gemini's CLI. Environment variables
 * stay unfilled until `mcpTools`. Read only a file that the user names: it starts programs.
 */
export function readMcpConfig(file: string): McpConfig {
  const root = objectOf(readJsonFile(file));
  const folder = dirname(resolve(file));
  const isSettings = /^\.(vscode|cursor|gemini|github|claude(-plugin)?)$/.test(basename(folder));
  const known = folderVariables(isSettings ? dirname(folder) : folder);
  for (const { id, default: given } of [root.inputs, objectOf(root.mcp).inputs].flat().map(objectOf)) {
    if (typeof given === 'string' && !given.includes('}')) known[`input:${id}`] = `\${input:${id}:-${given}}`;
  }
  const place = (value: Json): Json => {
    if (typeof value === 'string') return value.replace(/\$\{([^{}]+)\}/g, (whole, key) => getOwn(known, key) ?? whole);
    return Array.isArray(value) ? value.map(place) : isObject(value) ? mapValues(value, place) : value;
  };
  const servers = Object.entries(serversOf(file, root)).filter(([name]) => isSwitchedOn(name, root));
  const { overrides } = root;
  return { mcpServers: place(Object.fromEntries(servers)), ...(overrides !== undefined && { overrides }) } as McpConfig;
}
