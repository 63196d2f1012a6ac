import { defineTool } from 'planchart';
import * as z from 'zod';
import { fileTools } from '../file-tools.js';
import { failureOfScript } from '../script.js';

export const codeTools = (folder: string) => ({
  ...fileTools(folder),
  runTests: defineTool({
    description: "Run the project's tests",
    input: z.object({}),
    effect: 'read',
    async execute(_input, { signal }) {
      const printed = await failureOfScript(folder, 'test.js', signal);
      return printed === undefined ? 'passed' : (/^\w*Error.*/m.exec(printed)?.[0] ?? printed);
    },
    // A call that works but shows a failure is a surprise, and goes back to the planner.
    check: (output) => output === 'passed' || `The tests fail. ${output}`,
  }),
});
