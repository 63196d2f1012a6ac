import { serveInspector } from 'planchart/inspector';
import { afterAll, expect, onTestFinished } from 'vitest';
import { spy } from '../agent/kit.js';
import { launchChromium, watchedPage } from './chromium.js';

export const risky = (execute?, more = {}) => spy('write', execute, { risk: 'high', ...more });

export const laptop = { viewport: { width: 1366, height: 650 } };
export const phone = { viewport: { width: 390, height: 664 }, hasTouch: true, isMobile: true };
export const desktop = { viewport: { width: 1920, height: 1080 } };

/** Whether all of an element is on screen, with nothing over it and no box that has scrolled it away. */
export const isInView = (locator) =>
  locator.evaluate((element) => {
    const { left, right, top, bottom } = element.getBoundingClientRect();
    const inset = Math.min(5, (right - left) / 2);
    const corners = [
      [left + inset, top + 2],
      [right - inset, bottom - 2],
    ];
    return corners.every(([x, y]) => element.contains(document.elementFromPoint(x, y)));
  });

/** Starts Chromium for a test file. Gives a function that opens an inspector, from its options or its URL. */
export async function inspectorOpener() {
  const browser = await launchChromium();
  afterAll(() => browser.close());
  return async (options, pageOptions?) => {
    const { url, close } = typeof options === 'string' ? { url: options, close() {} } : await serveInspector(options);
    const { page, faults } = await watchedPage(browser, pageOptions);
    onTestFinished(async () => {
      await page.context().close();
      await close();
      expect(faults).toEqual([]);
    });
    await page.goto(url);
    const pane = (name) => page.getByRole('region', { name, exact: true });
    const button = (name) => page.getByRole('button', { name, exact: true });
    return {
      page,
      faults,
      close,
      pane,
      button,
      press: (name) => button(name).click(),
      tab: (name) => page.getByRole('tab', { name }).click(),
      inState: (name) => page.locator(`[data-state=${name}][aria-current=true]`).waitFor({ state: 'attached' }),
      shows: (name, text) => pane(name).getByText(text).first().waitFor(),
    };
  };
}
