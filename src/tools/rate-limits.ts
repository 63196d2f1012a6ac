import type { Failure } from '../../machines/run/events.js';
import { at, headersOf } from './thrown.js';

/** AWS gives these with a 400, as the error's name, or in the body as `__type` or `<Code>`. */
const throttlingCodes =
  /["#>]((EC2|Request)?Throttl(ing|ed)(Exception)?|TooManyRequestsException|ProvisionedThroughputExceededException|(Request|Bandwidth)LimitExceeded|PriorRequestNotComplete|SlowDown)\\?["<]/;
/** GitHub's messages and Google's reasons. A used-up daily quota has other words, and waiting would not help it. */
const limitWords = /rate[ _-]?limit[ _-]?exceeded|exceeded a secondary rate limit|abuse detection mechanism/i;

function limitHeader(headers: Map<string, string>, name: string): number {
  return Number(
    headers.get(`x-ratelimit-${name}`) ?? headers.get(`x-rate-limit-${name}`) ?? headers.get(`ratelimit-${name}`),
  );
}

/** Whether a response says "too many requests", in any of the ways that large providers say it. */
export function isRateLimit(error: unknown, failure: Failure): boolean {
  const { status } = failure;
  if (status !== 400 && status !== 403) return status === 429;
  const headers = headersOf(error);
  // With any other status, a count of zero says only that this request was the last one allowed.
  if (status === 403 && (limitHeader(headers, 'remaining') === 0 || headers.has('retry-after'))) return true;
  const said = JSON.stringify(failure);
  return at(error, '$retryable', 'throttling') === true || throttlingCodes.test(said) || limitWords.test(said);
}

/** Providers give the reset as seconds from now, or as an epoch time in seconds or milliseconds. */
function untilReset(headers: Map<string, string>, now: number): number {
  // With requests left, some other limit was hit, and this one's window may have an hour to run.
  if (limitHeader(headers, 'remaining') > 0) return Number.NaN;
  const reset = limitHeader(headers, 'reset');
  return reset > 1e12 ? reset - now : reset > 1e9 ? reset * 1000 - now : reset * 1000;
}

/** The wait that a response asks for, in milliseconds. `limited`: it is a rate limit, so the limit's reset counts. */
export function retryAfterOf(error: unknown, now: number, limited: boolean): number | undefined {
  const given = at(error, 'retryAfterMs');
  const headers = headersOf(error);
  const after = headers.get('retry-after') ?? 'none';
  const waits = [
    typeof given === 'number' ? given : Number.NaN,
    Number(headers.get('retry-after-ms') ?? headers.get('x-amz-retry-after')),
    Number(after) * 1000,
    // An HTTP date is in GMT even in the one form that does not say so.
    /\d:\d\d/.test(after) ? Date.parse(/:\d\d \d{4}$/.test(after) ? `${after} GMT` : after) - now : Number.NaN,
    limited ? untilReset(headers, now) : Number.NaN,
  ];
  const wait = waits.find(Number.isFinite);
  return wait === undefined ? undefined : Math.max(0, Math.ceil(wait));
}
