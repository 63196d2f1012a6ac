import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { build } from 'vite';
import { best, contest, inScratch, node, pathOf } from '../contest.mjs';

export const title = 'Cold import and browser bundle';
export const method = `An import is timed inside a new process. A bundle is made by Vite for a browser, minified and
gzipped, from what a small agent needs: createAgent and defineTool with xstate, or ToolLoopAgent and tool; each with a
zod schema.`;

const imports = [
  { name: 'planchart', specifier: 'planchart' },
  { name: 'zod alone', specifier: 'zod' },
  { name: 'xstate alone', specifier: 'xstate' },
  { name: 'LangGraph', specifier: '@langchain/langgraph', rival: 'LangGraph' },
  { name: 'Mastra', specifier: '@mastra/core/workflows', rival: 'Mastra' },
  { name: 'AI SDK', specifier: 'ai', rival: 'AI SDK' },
];
const evaluate = (code, folder = '.') => node(['--input-type=module', '-e', code], { cwd: pathOf(folder) }).stdout;

function importTime({ specifier, rival }) {
  const offline = rival ? "await import('../contenders/offline.mjs');" : '';
  const code = `${offline} const start = performance.now(); await import('${specifier}'); console.log(performance.now() - start);`;
  return [{ ms: Number(evaluate(code, rival && 'rivals')) }];
}

/** The modules of model clients, databases and MCP among all that the import loads, as V8 lists them. */
function heavyModules() {
  const urls = evaluate(`import { Session } from 'node:inspector'; await import('planchart');
    const session = new Session(); session.connect();
    session.on('Debugger.scriptParsed', ({ params }) => console.log(params.url)); session.post('Debugger.enable');`);
  if (!urls.includes('/node_modules/xstate/')) throw new Error('The list of loaded modules is not whole.');
  return urls.split('\n').filter((url) => /node_modules\/(openai|@?libsql|@modelcontextprotocol)\//.test(url));
}

function gzippedKB(exports) {
  const schema = "import * as z from 'zod'; globalThis.kept = [z.object({ text: z.string() }), ...used];";
  return inScratch(async (folder) => {
    const entry = join(folder, 'entry.js');
    writeFileSync(entry, `${exports}\n${schema}`);
    // Names resolve as they would from this folder.
    const fromHere = {
      name: 'from-here',
      enforce: 'pre',
      resolveId(id, importer) {
        return importer === entry ? this.resolve(id, pathOf('main.mjs')) : undefined;
      },
    };
    const { output } = await build({
      configFile: false,
      logLevel: 'error',
      root: pathOf('.'),
      plugins: [fromHere],
      build: { write: false, modulePreload: false, rolldownOptions: { input: entry } },
    });
    return gzipSync(output.map(({ code = '' }) => code).join('\n')).length / 1024;
  });
}

export async function measure(options) {
  const times = await contest(imports, { ...options, rounds: options.rounds * 2 - 1 }, importTime);
  const using = (names, from) => gzippedKB(`import { ${names} } from '${from}'; const used = [${names}];`);
  const bundles = {
    planchart: await using('createAgent, defineTool', 'planchart'),
    'AI SDK': await using('ToolLoopAgent, tool', 'ai'),
    'xstate and zod alone': await using('createActor, setup, fromPromise, fromCallback, enqueueActions', 'xstate'),
    'zod alone': await gzippedKB('const used = [];'),
  };
  const langGraph = best(times, undefined, 'ms', { rival: 'LangGraph' });
  const aiSdk = { name: 'AI SDK', value: bundles['AI SDK'] };
  return {
    figures: [
      { name: 'Cold import', value: times[0].ms, unit: 'ms', against: langGraph, atMost: 0.25 },
      { name: 'openai, SQLite or MCP loaded by it', value: heavyModules().length, unit: 'modules', atMost: 0 },
      { name: 'Browser bundle, gzipped', value: bundles.planchart, unit: 'KB', against: aiSdk, atMost: 0.5 },
    ],
    tables: {
      Imports: times.map(({ name, ms }) => ({ Package: name, ms })),
      Bundles: Object.entries(bundles).map(([name, size]) => ({ Bundle: name, 'KB, gzipped': size })),
    },
  };
}
