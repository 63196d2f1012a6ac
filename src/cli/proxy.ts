import { misuse } from './lifetime.js';

/** As curl reads them: the lower-case name wins, and a URL with no scheme is http. */
function proxyIn(name: string): string {
  const given = (process.env[name.toLowerCase()] ?? process.env[name])?.trim();
  if (!given) return '';
  const url = given.includes('://') ? given : `http://${given}`;
  // The value is not quoted, as it may hold a password.
  if (!URL.canParse(url) || !/^(https?|socks5?):/i.test(url)) {
    throw misuse(`${name} must be the URL of a proxy, such as http://proxy.example:3128.`);
  }
  return url;
}

const noProxy = () => process.env.no_proxy ?? process.env.NO_PROXY ?? '';

/** The variable that names a proxy for `url`, unless `NO_PROXY` plainly lists its host. */
export function proxyVariableFor(url: URL): string | undefined {
  if (noProxy() === '*' || noProxy().includes(url.hostname)) return undefined;
  return [...(url.protocol === 'https:' ? ['HTTPS_PROXY'] : []), 'HTTP_PROXY'].find(proxyIn);
}

/** Sends every `fetch` of this process through the environment's proxy, except to `NO_PROXY` and the `direct` hosts. */
export async function useProxy(...direct: string[]): Promise<void> {
  const [httpProxy, httpsProxy] = [proxyIn('HTTP_PROXY'), proxyIn('HTTPS_PROXY')];
  if (!(httpProxy || httpsProxy) || noProxy() === '*') return;
  const { EnvHttpProxyAgent, setGlobalDispatcher } = await import('undici');
  // Many proxies tunnel only to port 443, so plain HTTP is forwarded instead.
  const options = { httpProxy, httpsProxy, noProxy: [noProxy(), ...direct].join(), proxyTunnel: false };
  setGlobalDispatcher(new EnvHttpProxyAgent(options));
}
