import { existsSync } from 'node:fs';
import { createJiti } from 'jiti';
import { isObject } from '../../machines/json.js';
import { type Agent, setups } from '../agent/agent.js';
import type { AgentOptions } from '../agent/options.js';
import { misuse } from './lifetime.js';
import { note } from './output.js';

const advice = 'Its default export must be the options of createAgent, as in: export default { model, tools }.';

async function defaultExport(file: string): Promise<unknown> {
  if (!existsSync(file)) throw misuse(`${file} does not exist. Check the path.`);
  try {
    const jiti = createJiti(import.meta.url, { fsCache: false, interopDefault: false });
    const module = await jiti.import<{ default?: unknown }>(file);
    const exported = module.default ?? module;
    return await (typeof exported === 'function' ? exported() : exported);
  } catch (error) {
    const { message = String(error), stack = '' } = Object(error) as Partial<Error>;
    const place = stack.split(file)[1]?.match(/^:\d+:\d+/)?.[0] ?? '';
    throw misuse(`${file}${place} failed to load: ${message}`);
  }
}

/** The options that an agent was made with, so that it can be made again over the command's own store. */
function optionsOf(agent: Agent, file: string): Partial<AgentOptions> {
  const setup = setups.get(agent.machine);
  if (!setup) throw misuse(`${file} exports an agent made by another copy of planchart. ${advice}`);
  const { policy, specs, deriver, silence, store, tools, perRun, context, output, ...options } = setup;
  return { ...options, ...perRun, output: output as AgentOptions['output'], tools: Object.fromEntries(tools) };
}

/** Runs a `--config` module, which exports the options of `createAgent`, an agent, or a function that gives either. */
export async function loadConfig(file: string): Promise<Partial<AgentOptions>> {
  const exported = await defaultExport(file);
  if (!isObject(exported) || !Object.keys(exported).length) throw misuse(`${file} exports no options. ${advice}`);
  if ('machine' in exported) return optionsOf(exported as unknown as Agent, file);
  const { store, ...options } = exported;
  if (store) note(`The store in ${file} is not used: --db says where the command keeps runs.`);
  return options;
}
