import { execFileSync } from 'node:child_process';
import { chromium } from 'playwright-core';

export function launchChromium() {
  return chromium.launch({ executablePath: execFileSync('which', ['chromium'], { encoding: 'utf8' }).trim() });
}

/** A page, and a list of what it must not do: log an error, throw, or ask for anything beyond this machine. */
export async function watchedPage(browser, options = {}) {
  const context = await browser.newContext({ viewport: { width: 1280, height: 800 }, ...options });
  const faults = [];
  const isLocal = ({ protocol, hostname }) => protocol === 'file:' || hostname === '127.0.0.1';
  await context.route(
    (url) => !isLocal(url),
    (route) => {
      faults.push(`requested ${route.request().url()}`);
      return route.abort();
    },
  );
  context.on('console', (message) => message.type() === 'error' && faults.push(message.text()));
  context.on('weberror', (error) => faults.push(String(error.error())));
  context.setDefaultTimeout(20_000);
  return { page: await context.newPage(), faults };
}
