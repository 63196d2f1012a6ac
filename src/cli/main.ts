#!/usr/bin/env node
import { CommanderError } from 'commander';
import { PlanchartError } from '../../machines/errors.js';
import { exit, exitCodes } from './lifetime.js';
import { note, withoutPasswords } from './output.js';
import { program } from './program.js';

function codeOf(error: unknown): number {
  if (error instanceof CommanderError) return error.exitCode === 0 ? 0 : exitCodes.misuse;
  const told = error instanceof PlanchartError ? error.message : ((error as Error | undefined)?.stack ?? String(error));
  note(`planchart: ${withoutPasswords(told)}`);
  return exitCodes.misuse;
}

// No top-level await: the commands' chunks may import this one, and would wait for it for ever.
program
  .parseAsync()
  .then(() => Number(process.exitCode ?? 0), codeOf)
  .then(exit);
