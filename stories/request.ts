// How the stories' tools reach their servers.

/** The `status` on the error is how the run tells a refusal (4xx) from a call that may have happened (5xx). */
export function bodyOf<Body>(status: number, body: unknown): Body {
  if (status < 400) return body as Body;
  throw Object.assign(new Error(`HTTP ${status}: ${(body as { error: string }).error}`), { status });
}

export interface Sent {
  body?: Record<string, unknown>;
  signal: AbortSignal;
}

export async function request<Body>(method: string, url: string, { body, signal }: Sent): Promise<Body> {
  const headers = { 'content-type': 'application/json' };
  const response = await fetch(url, { method, headers, body: JSON.stringify(body), signal });
  return bodyOf(response.status, await response.json());
}
