import { relative, resolve } from 'node:path';
import { esmExternalRequirePlugin } from 'vite';
import { defineConfig } from 'vitest/config';
import { inspectorPage } from './src/inspector/build/plugin.js';
import { inlineEngine } from './src/scripts/build/plugin.js';
import tsconfig from './tsconfig.json' with { type: 'json' };

const subpaths = Object.entries(tsconfig.compilerOptions.paths).map(([name, [file]]) => ({
  name,
  file: resolve(import.meta.dirname, String(file)),
}));

const isOurs = (id: string) => /^(\.|\/|\0|[A-Za-z]:[\\/]|planchart(\/|$))/.test(id);

/** Built in, with what they import, because their `require` calls crash an app that is bundled with esbuild. */
const inlined = ['cross-spawn', 'jsonc-parser'];
const isInlined = (id: string, importer = '') =>
  inlined.includes(id) || (importer !== '' && relative(import.meta.dirname, importer).includes('node_modules'));

export default defineConfig({
  plugins: [inlineEngine(), inspectorPage()],
  // Stories and tests import the package by name, and get its source.
  resolve: { alias: subpaths.map(({ name, file }) => ({ find: new RegExp(`^${name}$`), replacement: file })) },
  build: {
    target: 'node20',
    minify: false,
    license: { fileName: 'licences.md' },
    lib: {
      formats: ['es'],
      entry: {
        ...Object.fromEntries(subpaths.map(({ name, file }) => [name.split('/')[1] ?? 'index', file])),
        cli: 'src/cli/main.ts',
        'story-crash': 'stories/crash/doomed.ts',
      },
    },
    rolldownOptions: {
      checks: { bundlerTimings: false },
      external: (id, importer) => !isOurs(id) && !isInlined(id, importer),
      plugins: [esmExternalRequirePlugin({ external: ['child_process', 'fs', 'path'] })],
      output: { chunkFileNames: 'chunks/[name]-[hash].js' },
    },
  },
  test: {
    testTimeout: 180_000,
    hookTimeout: 60_000,
    projects: [
      {
        extends: true,
        test: { name: 'unit', include: ['test/**/*.test.ts'], exclude: ['test/{real,scale}/**', '**/node_modules/**'] },
      },
      { extends: true, test: { name: 'deep', include: ['test/model/chart.test.ts'], env: { DEEP_MODEL: '1' } } },
      { extends: true, test: { name: 'mutation', include: ['test/model/mutants.ts'] } },
      { extends: true, test: { name: 'real', include: ['test/real/**/*.test.ts'], testTimeout: 600_000 } },
      {
        extends: true,
        test: {
          name: 'scale',
          include: ['test/scale/**/*.test.ts'],
          testTimeout: 600_000,
          fileParallelism: false,
          globalSetup: 'test/scale/programs.ts',
        },
      },
    ],
  },
});
