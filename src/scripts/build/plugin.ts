import type { Plugin } from 'vite';
import { engineBinary } from '../engine-binary.js';

/** Puts the engine's bytes in the code, since each bundler has its own way with a .wasm file, and some have none. */
export const inlineEngine = (): Plugin => ({
  name: 'planchart:engine',
  enforce: 'pre',
  apply: 'build',
  async load(id) {
    if (!id.replaceAll('\\', '/').endsWith('/src/scripts/engine-binary.ts')) return undefined;
    const base64 = Buffer.from(await engineBinary()).toString('base64');
    return `export async function engineBinary() {
      const text = atob(${JSON.stringify(base64)});
      const bytes = new Uint8Array(text.length);
      for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
      return bytes;
    }`;
  },
});
