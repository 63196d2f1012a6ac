// The variables of config files, in the forms that Claude, Cursor, VS Code, Copilot and Gemini's CLI fill in.
import { homedir } from 'node:os';
import { basename, sep } from 'node:path';
import { getOwn } from '../../../machines/json.js';

/** The variables that name a folder. */
export const folderVariables = (workspace: string): Record<string, string> => ({
  workspaceFolder: workspace,
  workspaceRoot: workspace,
  workspaceFolderBasename: basename(workspace),
  extensionPath: workspace,
  CLAUDE_PLUGIN_ROOT: workspace,
  CLAUDE_PROJECT_DIR: process.env.CLAUDE_PROJECT_DIR || process.cwd(),
});

const builtIn = (): Record<string, string> => ({
  ...folderVariables(process.cwd()),
  CLAUDE_PLUGIN_ROOT: '',
  workspacePath: process.cwd(),
  cwd: process.cwd(),
  userHome: homedir(),
  pathSeparator: sep,
  '/': sep,
});

const variable = /\$\{(?:(env|input|config|command):)?([A-Za-z_][\w.-]*|\/)(?::-([^}]*))?\}|\$([A-Z_][A-Z\d_]*)\b/g;

/**
 * Fills in the variables of a text, and tells `found` of each value taken from the environment. `isScript`: a shell
 * will read the text, so `$NAME` is its own. Throws the end of a sentence if a variable has no value.
 */
export function expand(text: string, found: (value: string, name: string) => void, isScript = false): string {
  return text.replace(variable, (whole, kind?: string, key = '', fallback?: string, bare?: string) => {
    if (bare && isScript) return whole;
    if (kind === 'config' || kind === 'command') throw new Error(`only VS Code can fill in ${whole}. Write its value`);
    const known = kind ? undefined : getOwn(builtIn(), key);
    if (known) return known;
    const name = bare ?? (kind === 'input' ? key.toUpperCase().replace(/\W/g, '_') : key);
    const value = getOwn(process.env, name);
    if (value) found(value, name);
    const filled = value || (fallback ?? value);
    if (filled !== undefined) return filled;
    // Not a variable at all, but part of a password or of a script given as an argument.
    if (bare ? whole !== text : !kind && /[a-z]/.test(key)) return whole;
    throw new Error(`${whole} has no value. Set the environment variable ${name}`);
  });
}
