import { readFile } from 'node:fs/promises';
import { createRequire } from 'node:module';

/** QuickJS as WebAssembly. The build puts the bytes here instead, so that the package runs in a browser or any bundle. */
export const engineBinary = (): Promise<Uint8Array<ArrayBuffer>> =>
  readFile(createRequire(import.meta.url).resolve('quickjs-wasi/quickjs.wasm'));
