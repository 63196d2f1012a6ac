import { scripted } from '../script.mjs';

export const title = 'PostgreSQL and Temporal';
export const method = `A real PostgreSQL, Temporal's dev server and the workers all run on this machine, on loopback.
Each step is a write that does nothing and waits for a synced commit. Failover is timed from the signal until another
worker drives the last of ten runs, with every setting at its default. It needs Linux.`;

export const measure = (options) => scripted('scale.ts', ['initdb', 'pg_ctl', 'temporal'], options);
