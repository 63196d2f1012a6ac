import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { explain, memoryStore } from 'planchart';
import { expect, test } from 'vitest';
import { codeChange } from '../../stories/code-change/index.js';
import { project } from '../../stories/code-change/project.js';
import { approved, opened, put, textIn } from './kit.js';

test.each([
  ['its own SQLite file', undefined],
  ['a store that was passed in', memoryStore()],
])('the change is approved, killed at step six, resumed at six and replanned, on %s', async (_, store) => {
  const story = await opened(codeChange, { store });
  const heard = [];
  const { run, asked } = await approved(story, { onEvent: (event) => heard.push(event) });

  expect(asked).toHaveLength(1);
  expect(asked[0].scope.steps).toHaveLength(9);
  expect(asked[0].scope.files).toHaveLength(4);
  expect(asked[0].scope.steps.filter(({ risk }) => risk === 'high')).toMatchObject([{ tool: 'deleteFile' }]);
  expect(heard).toEqual(await story.agent.store.read(run.id));
  expect(explain(heard)).toMatch(/Step s6 \(appendLine\) started.*\nThe run stopped without warning.\nThe run resumed/);
  expect(explain(heard)).toContain('Looked for the effect of step s6 (appendLine): it did happen.');
  expect(run.steps.filter(({ attempts }) => attempts > 1)).toEqual([]);
  expect(run.replans).toMatchObject([{ trigger: 'unexpected-observation', stepId: 's8' }]);
  expect(run.answer).toBe(
    'fetchUser is now getUser. Changed: src/users.js, src/profile.js, CHANGELOG.md, src/legacy.js, src/report.js.',
  );
  expect(textIn(story, 'CHANGELOG.md')).toBe('# Changes\n\n- fetchUser is now getUser.\n');
  expect(textIn(story, 'src/report.js')).toContain("import { getUser } from './users.js'");
  expect(existsSync(join(story.folder, 'src/legacy.js'))).toBe(false);
});

test('a surprise that the rules cannot mend puts every file back, also those that the dead process changed', async () => {
  const story = await opened(codeChange);
  const report = "import { fetchUser } from './users.js';\nexport const report = ([id]) => fetchUser(id).name;\n";
  put(story, 'src/report.js', report);
  const { run } = await approved(story);

  expect(run).toMatchObject({ status: 'aborted', reason: { code: 'impossible' }, outstanding: [] });
  expect(run.steps.filter(({ status }) => status === 'undone')).toHaveLength(4);
  for (const [path, text] of Object.entries({ ...project, 'src/report.js': report })) {
    expect(textIn(story, path)).toBe(text);
  }
});

test('a stale response is refused, and a rejection changes nothing', async () => {
  const story = await opened(codeChange, { store: memoryStore() });
  const { id, requests } = await story.run();

  await expect(story.agent.respond(id, 'other', { type: 'approve' })).rejects.toMatchObject({ code: 'stale-request' });
  const run = await story.agent.respond(id, requests[0].id, { type: 'reject' });
  expect(run).toMatchObject({ reason: { code: 'rejected' }, usage: { toolCalls: 0 } });
});

test('an edited plan cannot reach a file outside the folder', async () => {
  const story = await opened(codeChange);
  const neighbour = await opened(codeChange);
  const { id, requests } = await story.run();
  const plan = { steps: [{ id: 'a', tool: 'deleteFile', args: { path: join(neighbour.folder, 'test.js') } }] };
  const run = await story.agent.respond(id, requests[0].id, { type: 'edit', plan });

  expect(run.steps[0].errors[0].message).toMatch(/outside the project folder/);
  expect(textIn(neighbour, 'test.js')).toBe(project['test.js']);
});
