import { resolve } from 'node:path';
import { defineConfig, runnerImport } from 'vite';
import { drawnCharts } from '../src/inspector/build/plugin.js';
import { inlineEngine } from '../src/scripts/build/plugin.js';
import project from '../vite.config.js';

const recordingsId = 'virtual:planchart/recordings';

export default defineConfig({
  plugins: [
    drawnCharts(),
    inlineEngine(),
    {
      // The stories are run afresh each time, so a recording is never older than the code.
      name: 'planchart:recordings',
      resolveId: (id) => (id === recordingsId ? `\0${id}` : undefined),
      async load(id) {
        if (id !== `\0${recordingsId}`) return undefined;
        const file = resolve(import.meta.dirname, 'record.ts');
        const { module } = await runnerImport<typeof import('./record.js')>(file, { resolve: project.resolve });
        return `export default ${JSON.stringify(module.recordings)};`;
      },
    },
  ],
});
