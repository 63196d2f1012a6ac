// Temporal's packages are optional peers, so they are loaded only once they are needed.
import type * as Activity from '@temporalio/activity';
import type * as Client from '@temporalio/client';
import type * as Worker from '@temporalio/worker';
import { PlanchartError } from '../../machines/errors.js';

const missing = (role: string, names: string[]) => (cause: NodeJS.ErrnoException) => {
  if (!cause.code?.endsWith('MODULE_NOT_FOUND')) throw cause;
  const install = `npm install ${names.map((name) => `@temporalio/${name}`).join(' ')}`;
  throw new PlanchartError('temporal-failed', `A ${role} needs Temporal's SDK. Run: ${install}`, { cause });
};

export const loadClientSdk = (): Promise<typeof Client> =>
  import('@temporalio/client').catch(missing('client', ['client']));

export const loadWorkerSdk = (): Promise<[typeof Worker, typeof Activity]> =>
  Promise.all([import('@temporalio/worker'), import('@temporalio/activity')]).catch(
    missing('worker', ['worker', 'activity', 'workflow']),
  );
