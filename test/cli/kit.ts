import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdirSync, readFileSync, realpathSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { expect, onTestFinished } from 'vitest';
import { tempFolder } from '../temp-folder.js';

export const root = resolve(import.meta.dirname, '../..');

/** The built command, or the `cli.js` or `bin` link of an installed copy that PLANCHART_BIN names. */
export const bin = resolve(process.env.PLANCHART_BIN ?? join(root, 'dist/cli.js'));

export const filesystemServer = join(root, 'node_modules/@modelcontextprotocol/server-filesystem/dist/index.js');

/** Tools that log their calls to calls.log, in the folder that they work in. */
export const tools = `
import { appendFileSync, existsSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { defineTool } from 'planchart';
const log = (line) => appendFileSync('calls.log', line + '\\n');
const tool = (name, effect, execute, more) =>
  defineTool({ description: name, input: { type: 'object' }, effect, ...more, execute(input, context) {
    log(name + ' ' + JSON.stringify(input));
    return execute(input, context);
  } });
export const tools = {
  echo: tool('echo', 'read', (input) => input),
  book: tool('book', 'write', () => 'booked', { undo: () => log('unbook') }),
  pay: tool('pay', 'write', () => 'paid', { risk: 'high' }),
  lose: tool('lose', 'write', () => { throw Object.assign(new Error('gateway timeout'), { status: 504 }); }),
  fail: tool('fail', 'read', ({ why = 'no luck' }) => { throw new Error(why); }),
  hook: tool('hook', 'write', (options, context) => context.suspend(options)),
  wait: tool('wait', 'read', async (_, { signal }) => {
    while (!existsSync('go')) await sleep(20, null, { signal });
    return 'went';
  }),
};
`;

/** A folder to work in, with a home of its own, the package and `tools.mjs` at hand, and no key or server set. */
export function workspace() {
  const top = tempFolder();
  const folder = join(top, 'work');
  const env = { PATH: process.env.PATH, HOME: join(top, 'home'), TMPDIR: join(top, 'tmp') };
  for (const path of [folder, env.HOME, env.TMPDIR, join(top, 'node_modules')]) mkdirSync(path);
  symlinkSync(join(realpathSync(bin), '../..'), join(top, 'node_modules/planchart'));
  const children = [];
  onTestFinished(async () => {
    for (const { child } of children) child.kill('SIGKILL');
    await Promise.all(children.map(({ ended }) => ended));
  });

  const path = (name) => join(folder, name);
  const read = (name) => (existsSync(path(name)) ? readFileSync(path(name), 'utf8') : '');
  function write(name, content) {
    mkdirSync(dirname(path(name)), { recursive: true });
    writeFileSync(path(name), typeof content === 'string' ? content : JSON.stringify(content));
    return name;
  }

  function start(args, options = {}) {
    const child = spawn(process.execPath, [...(options.node ?? []), bin, ...args], {
      cwd: options.cwd ?? folder,
      env: { ...env, ...options.env },
      stdio: [options.input === undefined ? 'ignore' : 'pipe', 'pipe', 'pipe'],
    });
    child.stdin?.end(options.input);
    const seen = { stdout: '', stderr: '' };
    for (const name of ['stdout', 'stderr']) child[name].setEncoding('utf8').on('data', (text) => (seen[name] += text));
    const ended = once(child, 'close').then(([code]) => ({ code, ...seen, json: () => JSON.parse(seen.stdout) }));
    children.push({ child, ended });
    return { child, seen, ended };
  }

  write('../tools.mjs', `${tools}export default { tools };`);
  return {
    top,
    folder,
    env,
    path,
    read,
    write,
    start,
    cli: (...args) => start(args).ended,
    calls: () => read('calls.log').split('\n').filter(Boolean),
    /** The arguments that run these steps as the run "r", with no model. */
    planned(...steps) {
      const plan = write('../plan.json', { steps });
      return ['run', 'Go', '--id', 'r', '--config', '../tools.mjs', '--plan', plan];
    },
    /** The arguments that run this script as the run "r", with no model. */
    scripted(source, name = 'job.js') {
      return ['run', 'Go', '--id', 'r', '--config', '../tools.mjs', '--plan', write(`../${name}`, source)];
    },
    /** The arguments that run "r" with a planner, given as source, and any more options. */
    withPlanner(planner, more = '') {
      const config = write('../planner.mjs', `${tools}export default { tools, planner: ${planner}, ${more} };`);
      return ['run', 'Go', '--id', 'r', '--config', config];
    },
  };
}

export const eventually = (look) => expect.poll(look, { timeout: 45_000 });

/** The arguments of a command that the output offers. */
export const offered = (output, verb) =>
  output
    .match(new RegExp(`planchart (${verb} [^#\\n]*)`))[1]
    .trim()
    .split(' ');

export const controls = /(?![\n\t])[\p{Cc}\p{Bidi_Control}]/u;
