import { execFile } from 'node:child_process';

/** Runs a script of a folder in a Node process that sees only `env`. Resolves to what it printed if it failed. */
export function failureOfScript(folder: string, script: string, signal: AbortSignal, env = {}) {
  return new Promise<string | undefined>((resolve, reject) => {
    execFile(process.execPath, [script], { cwd: folder, env, signal }, (error, _stdout, stderr) => {
      if (error && typeof error.code !== 'number') reject(error);
      else resolve(error ? stderr.replaceAll('\\', '/').replaceAll(`${folder.replaceAll('\\', '/')}/`, '') : undefined);
    });
  });
}
