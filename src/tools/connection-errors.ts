// How runtimes, HTTP clients and database drivers say that a connection failed.
import { at, matches } from './thrown.js';

const whole = (...patterns: RegExp[]) => new RegExp(`^(${patterns.map(({ source }) => source).join('|')})$`);

const lostCodes = whole(
  // Node, undici and axios
  /E(CONN(RESET|REFUSED|ABORTED)|(SOCKET)?TIMEDOUT|PIPE|NOTFOUND|AI_AGAIN|(HOST|NET)(UNREACH|DOWN)|NETRESET)/,
  /UND_ERR_(\w+_TIMEOUT|SOCKET|CLOSED|ABORTED)/,
  /ERR_(NETWORK|CANCELED|STREAM_PREMATURE_CLOSE|SOCKET_CONNECTION_TIMEOUT|HTTP2_(STREAM|SESSION)_ERROR)/,
  // SQLSTATE: a broken connection, a server that is shutting down or starting, too many connections
  /08(00[0-7]|S01)|57P0[1235]|53300/,
  // postgres.js
  /CONNECTION_(CLOSED|DESTROYED)|CONNECT_TIMEOUT/,
  // MySQL
  /PROTOCOL_(CONNECTION_LOST|SEQUENCE_TIMEOUT)|ER_(SERVER_SHUTDOWN|CON_COUNT_ERROR|CLIENT_INTERACTION_TIMEOUT)/,
  // SQL Server
  /ESOCKET|ETIMEOUT|ECONNCLOSED/,
  // Prisma
  /P(100[128]|1017|2024)/,
);

const lostNames =
  /(Timeout|Abort|Connection(Refused|TimedOut)?|Network|ServerSelection|PoolCleared|SocketClosedUnexpectedly|MaxRetriesPerRequest)Error$/;

/** Clients that give such an error neither a code nor a name. */
const lostMessages = whole(
  // pg and its pool
  /Connection terminated( unexpectedly| due to connection timeout)?|Query read timeout|timeout expired/,
  /Client has encountered a connection error and is not queryable|timeout exceeded when trying to connect/,
  // mysql2, ioredis and gRPC
  /Can't add new command when connection is in closed state/,
  /Connection is closed\.|Command timed out/,
  /(14 UNAVAILABLE|4 DEADLINE_EXCEEDED): [\s\S]*/,
);

/** All that `fetch` says of a network failure: in Node, Chromium, Firefox and Safari. */
const isFetchFailure = (error: unknown) =>
  at(error, 'name') === 'TypeError' &&
  matches(/^(fetch failed|terminated|Failed to fetch|NetworkError when|Load failed)/, error, 'message');

/** A timeout or a failed connection, by what this error itself says. */
export const isLost = (error: unknown): boolean =>
  matches(lostCodes, error, 'code') ||
  matches(lostNames, error, 'name') ||
  matches(lostNames, error, 'constructor', 'name') ||
  matches(lostMessages, error, 'message') ||
  isFetchFailure(error);

const unsentCodes = whole(/ECONNREFUSED|ENOTFOUND|EAI_AGAIN|UND_ERR_CONNECT_TIMEOUT|ERR_SOCKET_CONNECTION_TIMEOUT/);

/**
 * No connection was made, so nothing was sent. Only a client's own wrapping is looked through: code of the app that
 * wrapped the error may have done something first.
 */
export function neverConnected(error: unknown): boolean {
  const cause = at(error, 'cause');
  const code = at(error, 'code');
  const source = isFetchFailure(error) || (code !== undefined && code === at(cause, 'code')) ? cause : error;
  // A timeout or an unreachable host can also end a connection that was made; the system call tells which it was.
  const isConnecting = [source, at(source, 'errors', 0)].some((tried) => at(tried, 'syscall') === 'connect');
  return matches(unsentCodes, source, 'code') || (isConnecting && matches(lostCodes, source, 'code'));
}
