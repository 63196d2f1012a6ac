import { expect, test } from 'vitest';
import { scripted, start } from './servers/start.js';

async function toolWith(schema) {
  const listed = {
    name: 'own',
    inputSchema: { type: 'object', ...schema },
    outputSchema: { type: 'object', ...schema },
  };
  const { tools, warnings } = await start({ mcpServers: { s: scripted(JSON.stringify(listed)).server } });
  expect(warnings).toEqual([]);
  return tools.s_own;
}

const foreign = ['(?i)^APP', '\\Aapp.*\\Z', '^(?P<scheme>[a-z]+)', '^app://[a-z]+(/{id})?$', '^[[:alpha:]]++:'];

test("a pattern in another language's dialect is shown to the planner, and left for the server to check", async () => {
  const properties = Object.fromEntries(foreign.map((pattern, i) => [`p${i}`, { type: 'string', pattern }]));
  const { input, output } = await toolWith({ properties });
  const value = Object.fromEntries(Object.keys(properties).map((key) => [key, 'app://home']));
  expect([input.validate(value), output.validate(value)]).toEqual([{ value }, { value }]);
  expect(input.jsonSchema.properties.p0).toEqual({ type: 'string', description: '(Matches (?i)^APP)' });
  expect(input.validate({ p0: 1 }).issues).toMatchObject([{ path: ['p0'] }]);
});

test('a pattern that can be read is still checked, also in the names of properties', async () => {
  const { input } = await toolWith({
    properties: { pattern: { type: 'string', pattern: '^app\\:' } },
    patternProperties: { '^x\\-': { type: 'string' } },
  });
  expect(input.validate({ pattern: 'app:', 'x-a': 'b' }).issues).toBeUndefined();
  expect(input.validate({ pattern: 'web:', 'x-a': 1 }).issues.map(({ path }) => String(path))).toEqual([
    'pattern',
    'x-a',
  ]);
});

test('leaving a pattern out never refuses what the server would take', async () => {
  const [a, b] = [{ pattern: '\\Aa' }, { pattern: '\\Ab' }];
  const { input } = await toolWith({
    properties: {
      default: { oneOf: [a, b] },
      notB: { not: b },
      ifB: { if: b, else: true, ...JSON.parse('{"then":false}') },
    },
    patternProperties: { '\\Ax': { type: 'string' } },
    additionalProperties: false,
  });
  expect(input.validate({ default: 'a', notB: 'a', ifB: 'a', x1: 'a' }).issues).toBeUndefined();
});
