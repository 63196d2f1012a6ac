import type { Decision, PlanRequest, Step } from 'planchart';

const [from, to] = ['fetchUser', 'getUser'];

const onFile = (id: string, tool: string, path: string, description: string, args = {}): Step => ({
  id,
  tool,
  args: { path, ...args },
  files: [path],
  description,
});
const edit = (id: string, path: string, find: string, replace: string): Step =>
  onFile(id, 'editFile', path, `Replace ${find} with ${replace} in ${path}`, { find, replace });

const checks = (test: string, search: string): Step[] => [
  { id: test, tool: 'runTests', description: 'Run the tests again' },
  { id: search, tool: 'searchFiles', args: { text: from }, dependsOn: [test], description: `Look for ${from}` },
];

const nineSteps: Step[] = [
  { id: 's1', tool: 'runTests', description: 'See that the tests pass before the change' },
  onFile('s2', 'readFile', 'src/users.js', `Read where ${from} is defined`),
  onFile('s3', 'readFile', 'src/legacy.js', 'Read the legacy module'),
  edit('s4', 'src/users.js', from, to),
  edit('s5', 'src/profile.js', from, to),
  onFile('s6', 'appendLine', 'CHANGELOG.md', 'Note the change', { line: `- ${from} is now ${to}.` }),
  onFile('s7', 'deleteFile', 'src/legacy.js', 'Delete the legacy module'),
  ...checks('s8', 's9'),
];

/** Reads from the test's error who imported the deleted module, and from the module's text what to import instead. */
function mendImport({ steps, replans }: PlanRequest): Decision {
  const message = replans.at(-1)?.message ?? '';
  const [, deleted, importer] = /Cannot find module '(.+?)' imported from ([\w/.-]+\.js)/.exec(message) ?? [];
  const read = steps.find(({ tool, input }) => tool === 'readFile' && (input as { path: string }).path === deleted);
  const [, alias, home] = new RegExp(`${from} as (\\w+) \\} from '(.+)'`).exec(String(read?.output)) ?? [];
  if (!deleted || !importer || !alias || !home) return { impossible: `These rules know no way round this: ${message}` };
  const id = (offset: number) => `s${steps.length + offset}`;
  return {
    analysis: `${importer} still imports ${deleted}, whose ${alias} was only ${from} by another name.`,
    steps: [
      edit(id(1), importer, `./${deleted.split('/').at(-1)}`, home),
      edit(id(2), importer, alias, to),
      ...checks(id(3), id(4)),
    ],
  };
}

/** Stands in for a model. */
export function codeChangePlanner(request: PlanRequest): Decision {
  if (request.reason === 'start') return { steps: nineSteps };
  if (request.reason !== 'continue') return mendImport(request);
  const done = request.steps.filter(({ status }) => status === 'succeeded');
  const mentions = (done.findLast(({ tool }) => tool === 'searchFiles')?.output ?? []) as string[];
  const left = mentions.filter((path) => path.endsWith('.js'));
  if (left.length) return { impossible: `${from} is still used in ${left.join(', ')}.` };
  const changed = new Set(done.flatMap(({ output }) => (output as { path?: string } | null)?.path ?? []));
  return { steps: [], answer: `${from} is now ${to}. Changed: ${[...changed].join(', ')}.` };
}
