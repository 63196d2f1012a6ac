import type { ChildProcess } from 'node:child_process';
import { statSync } from 'node:fs';
import type { Socket } from 'node:net';
import {
  type JSONRPCMessage,
  parseJSONRPCMessage,
  serializeMessage,
  type Transport,
} from '@modelcontextprotocol/client';
import spawn from 'cross-spawn';
import pTimeout from 'p-timeout';
import { limits } from '../../../machines/limits.js';
import { readMessage, withBareNumbers } from './wire.js';

/** Servers send an output twice, as text and as data. The client's own limit, 10 MiB, is far below ours. */
const maxReplyBytes = 4 * limits.outputChars;
/** How long a server has to exit after its input is closed, and again after SIGTERM. */
const graceMs = 1000;
/** Windows has no process groups, and itself ends a process's children with it. */
const grouped = process.platform !== 'win32';
/** `read` returns when this process has ended, however it did. */
const watchdogScript = 'read _; kill -s TERM -- "-$0" && sleep 1 && kill -s KILL -- "-$0"';

/** What a program needs to run, and no key. The client has such a list, in a module that cannot be bundled as ESM. */
const inherited =
  process.platform === 'win32'
    ? /^((LOCAL)?APPDATA|COMSPEC|HOME(DRIVE|PATH)|PATH(EXT)?|PROCESSOR_ARCHITECTURE|PROGRAM(DATA|FILES|FILES\(X86\)|W6432)|SYSTEM(DRIVE|ROOT)|TEMP|USER(NAME|PROFILE)|WINDIR)$/i
    : /^(HOME|LOGNAME|PATH|SHELL|TERM|USER)$/;
const inheritedEnv = () => Object.fromEntries(Object.entries(process.env).filter(([name]) => inherited.test(name)));

/**
 * A stdio server in a process group of its own. Unlike the client's transport, it stops what the server started too
 * (`npx` is three processes deep), and leaves Ctrl-C to the app, which may still need the server to settle or undo a
 * call. A watchdog stops the group if the app dies, so no signal handler is installed.
 */
export class ServerProcess implements Transport {
  onclose?: () => void;
  onerror?: (error: Error) => void;
  onmessage?: (message: JSONRPCMessage) => void;
  /** Why it stopped, once it has. */
  fate: string | undefined;
  /** The end of what it wrote to standard error. */
  log = '';
  private readonly program: { command: string; args: string[]; env: Record<string, string>; cwd?: string };
  private child: ChildProcess | undefined;
  private watchdog: ChildProcess | undefined;
  private drained: Promise<unknown> = Promise.resolve();
  private closing: Promise<void> | undefined;

  constructor(program: ServerProcess['program']) {
    this.program = program;
  }

  async start(): Promise<void> {
    const { command, args, env, cwd } = this.program;
    if (cwd && !statSync(cwd, { throwIfNoEntry: false })?.isDirectory()) {
      throw new Error(`its "cwd", ${cwd}, is not a folder`);
    }
    const child = spawn(command, args, {
      env: { ...inheritedEnv(), ...env },
      cwd,
      detached: grouped,
      windowsHide: true,
    });
    this.child = child;
    this.drained = new Promise((resolve) => child.once('close', resolve));
    if (grouped && child.pid) this.watch(child.pid);
    this.listen(child);
    await new Promise((resolve, reject) => {
      child.once('spawn', resolve).on('error', (error: NodeJS.ErrnoException) => {
        const [program, ...rest] = command.split(' ');
        const advice = rest.length > 0 ? 'Put its arguments in "args"' : 'Install it, or give its full path';
        reject(
          error.code === 'ENOENT'
            ? new Error(`the command "${program}${rest.length ? ' ...' : ''}" was not found. ${advice}`)
            : error,
        );
      });
    });
  }

  private watch(pid: number): void {
    this.watchdog = spawn('/bin/sh', ['-c', watchdogScript, String(pid)], {
      stdio: ['pipe', 'ignore', 'ignore'],
      env: inheritedEnv(),
      detached: true,
    });
    // On a system with no shell, the server still sees its input close.
    this.watchdog.on('error', () => {}).unref();
  }

  private listen(child: ChildProcess): void {
    let line: Buffer[] = [];
    let bytes = 0;
    child.stdout?.on('data', (chunk: Buffer) => {
      let start = 0;
      for (let end = chunk.indexOf('\n'); end >= 0; end = chunk.indexOf('\n', start)) {
        this.deliver(Buffer.concat([...line, chunk.subarray(start, end)]).toString());
        [line, bytes, start] = [[], 0, end + 1];
      }
      line.push(chunk.subarray(start));
      bytes += chunk.length - start;
      if (bytes <= maxReplyBytes) return;
      [line, bytes] = [[], 0];
      this.fate ??= `sent a reply over the limit of ${maxReplyBytes.toLocaleString('en-US')} bytes`;
      void this.close();
    });
    child.stderr?.setEncoding('utf8').on('data', (text: string) => {
      this.log = (this.log + text).slice(-16_000);
    });
    child.once('exit', (code, signal) => {
      this.fate ??= signal ? `was ended by ${signal}` : `exited with code ${code}`;
      void this.close();
    });
    // An idle server does not keep the app alive; a call does, through its timer.
    child.unref();
    for (const pipe of [child.stdin, child.stdout, child.stderr]) {
      (pipe as Socket | null)?.on('error', (error) => this.onerror?.(error)).unref();
    }
  }

  private deliver(line: string): void {
    try {
      this.onmessage?.(parseJSONRPCMessage(readMessage(line)));
    } catch (error) {
      // A line that is no message, such as a log record, is skipped.
      this.onerror?.(error as Error);
    }
  }

  async send(message: JSONRPCMessage): Promise<void> {
    this.child?.stdin?.write(withBareNumbers(serializeMessage(message)));
  }

  close(): Promise<void> {
    this.closing ??= this.stop();
    return this.closing;
  }

  private async stop(): Promise<void> {
    const { child } = this;
    child?.stdin?.end();
    const wait = (milliseconds: number) => pTimeout(this.drained, { milliseconds, message: false });
    // Signalled even after a clean exit, for the sake of whatever it left behind.
    for (const signal of ['SIGTERM', 'SIGKILL'] as const) {
      await wait(graceMs);
      try {
        if (child?.pid) grouped ? process.kill(-child.pid, signal) : child.kill(signal);
      } catch {
        break;
      }
    }
    await wait(graceMs);
    this.watchdog?.kill('SIGKILL');
    this.onclose?.();
  }
}
