import { execFile } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { preview } from 'vite';
import { expect, onTestFinished, test } from 'vitest';
import { root } from '../cli/kit.js';
import { inspectorOpener } from '../inspector/page.js';
import { tempFolder } from '../temp-folder.js';

const open = await inspectorOpener();

test("Storybook lists every story file, each story draws, and the inspector's styles stay with its own", async () => {
  const outDir = tempFolder();
  await promisify(execFile)('npm', ['run', 'build-storybook', '--', '--output-dir', outDir], { cwd: root });
  const entries = Object.values(JSON.parse(readFileSync(join(outDir, 'index.json'), 'utf8')).entries);
  const files = readdirSync(join(root, 'stories'), { recursive: true }).filter((name) => name.endsWith('.stories.tsx'));
  expect(new Set(entries.map(({ importPath }) => importPath))).toEqual(
    new Set(files.map((name) => `./stories/${name}`)),
  );

  const server = await preview({ configFile: false, build: { outDir }, preview: { host: '127.0.0.1', port: 0 } });
  onTestFinished(() => server.close());
  const { page, press } = await open(`${server.resolvedUrls.local[0]}iframe.html?id=${entries[0].id}`);
  await page.locator('.chart').first().waitFor();
  const isStyled = () => page.evaluate(() => getComputedStyle(document.body).getPropertyValue('--pane') !== '');
  const isReact = ({ title }) => title.startsWith('React');
  // The React story comes last, in the same page, as it does when a person clicks through the list.
  for (const entry of entries.slice(1).sort((a, b) => isReact(a) - isReact(b))) {
    await page.evaluate(
      (storyId) =>
        new Promise((resolve) => {
          const channel = window.__STORYBOOK_ADDONS_CHANNEL__;
          channel.on('storyRendered', (id) => id === storyId && resolve());
          channel.emit('setCurrentStory', { storyId, viewMode: 'story' });
        }),
      entry.id,
    );
    await page
      .locator(isReact(entry) ? '[aria-label=Run]' : '.chart')
      .first()
      .waitFor();
    expect([entry.id, await isStyled()]).toEqual([entry.id, !isReact(entry)]);
  }
  await press('Approve');
  await page.getByText('paid €570').waitFor();
});
