/** The surprise is src/report.js, which the plan does not know to depend on src/legacy.js. */
export const project = {
  'package.json': '{ "type": "module" }\n',
  'CHANGELOG.md': '# Changes\n\n',
  'src/users.js': `const users = new Map([[1, { name: 'Ada' }]]);

export const fetchUser = (id) => users.get(id);
`,
  'src/profile.js': `import { fetchUser } from './users.js';

export const greeting = (id) => 'Hello, ' + fetchUser(id).name;
`,
  'src/legacy.js': `export { fetchUser as loadUser } from './users.js';
`,
  'src/report.js': `import { loadUser } from './legacy.js';

export const report = (ids) => ids.map((id) => loadUser(id).name).join();
`,
  'test.js': `import assert from 'node:assert/strict';
import { greeting } from './src/profile.js';
import { report } from './src/report.js';

assert.equal(greeting(1), 'Hello, Ada');
assert.equal(report([1]), 'Ada');
`,
};
