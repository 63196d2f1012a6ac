// Prebuilds the page, so that React and the layout libraries are needed only to build the package.
import { createHash } from 'node:crypto';
import { resolve } from 'node:path';
import { build, type Plugin, type Rolldown, runnerImport } from 'vite';

const here = import.meta.dirname;
const chartsId = 'virtual:planchart/charts';

/** Provides the charts as they are drawn: read from the machines and laid out. */
export const drawnCharts = (): Plugin => ({
  name: 'planchart:charts',
  resolveId: (id) => (id === chartsId ? `\0${chartsId}` : undefined),
  async load(id) {
    if (id !== `\0${chartsId}`) return undefined;
    const { module } = await runnerImport<typeof import('./layout.js')>(resolve(here, 'layout.ts'));
    return `export default ${JSON.stringify(await module.drawCharts())};`;
  },
});

const icon = `data:image/svg+xml,${encodeURIComponent(
  '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 16 16"><rect width="16" height="16" rx="4" fill="#4f5bd5"/><path d="M5 5h3v6h3" fill="none" stroke="#fff" stroke-width="2" stroke-linecap="round"/></svg>',
)}`;

function pageOf(script: string, styles: string): string {
  const hash = createHash('sha256').update(script).digest('base64');
  // In the page and not in a header, so that it holds for an export too.
  const policy = `default-src 'none'; script-src 'sha256-${hash}'; style-src 'unsafe-inline'; img-src data:; connect-src 'self'; base-uri 'none'; form-action 'none'`;
  return `<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="${policy}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="${icon}">
<title>planchart</title>
<style>${styles}</style>
</head>
<body><div id="root"></div><noscript>The inspector needs JavaScript.</noscript><script>${script}</script></body>
</html>
`;
}

/** Adds inspector.html to the build: the whole viewer, and the licences of what it bundles, in one file. */
export const inspectorPage = (): Plugin => ({
  name: 'planchart:inspector-page',
  apply: 'build',
  async generateBundle() {
    const [{ output }] = (await build({
      configFile: false,
      logLevel: 'warn',
      plugins: [drawnCharts()],
      define: { 'process.env.NODE_ENV': '"production"' },
      oxc: { jsx: { development: false } },
      build: {
        write: false,
        rolldownOptions: { checks: { bundlerTimings: false } },
        license: { fileName: 'licences.md' },
        lib: { entry: resolve(here, '../ui/main.tsx'), formats: ['iife'], name: 'inspector', cssFileName: 'page' },
      },
    })) as [Rolldown.RolldownOutput];
    const asset = (name: string) => `${(output.find((file) => file.fileName === name) as Rolldown.OutputAsset).source}`;
    const page = `${pageOf(output[0].code, asset('page.css'))}<!--\n${asset('licences.md')}-->\n`;
    this.emitFile({ type: 'asset', fileName: 'inspector.html', source: page });
  },
});
