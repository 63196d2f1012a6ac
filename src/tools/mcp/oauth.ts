// The client's `auth` does discovery, registration, PKCE and renewal. This gives it a file and a page to come back to.
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import {
  type AuthProvider,
  auth,
  extractWWWAuthenticateParams,
  type OAuthClientProvider,
  type OAuthDiscoveryState,
} from '@modelcontextprotocol/client';
import pTimeout from 'p-timeout';
import type { HttpEndpoint, OAuthSettings } from './config.js';
import { tokenFile } from './token-file.js';

const signInMs = 5 * 60_000;
const requestMs = 30_000;
const anyPort = 'http://127.0.0.1:0/callback';

/** Shows a person the address at which to sign in. */
export type OnSignIn = (request: { server: string; url: string }) => unknown;

/** The server has refused a request, and there is no token left to try. */
export class SignInNeeded extends Error {}

/** Listens on loopback for the browser's return, and takes only the one that carries `state`. */
async function listenForReturn(redirectUri: string, state: string) {
  const url = new URL(redirectUri);
  const server = createServer();
  const params = new Promise<URLSearchParams>((resolve) => {
    server.on('request', (request, response) => {
      const query = new URLSearchParams(request.url?.split('?')[1]);
      const isOurs = query.get('state') === state;
      response.writeHead(isOurs ? 200 : 400, { 'content-type': 'text/plain', connection: 'close' });
      if (isOurs) response.once('close', () => resolve(query));
      response.end(
        isOurs ? 'You can close this page and go back to planchart.' : 'This is not the sign-in that is awaited.',
      );
    });
  });
  await once(server.listen(Number(url.port), '127.0.0.1'), 'listening');
  url.port = String((server.address() as AddressInfo).port);
  return { url: url.href, params, close: () => server.close().closeAllConnections() };
}

/** One server's OAuth tokens. The transport asks for them, and has them renewed when the server answers 401. */
export class OAuthLogin implements AuthProvider {
  private readonly endpoint: HttpEndpoint;
  private readonly settings: OAuthSettings;
  private readonly file: ReturnType<typeof tokenFile>;
  private challenge: { resourceMetadataUrl?: URL; scope?: string } = {};
  private renewing: Promise<unknown> | undefined;

  constructor(endpoint: HttpEndpoint, settings: OAuthSettings, folder: string) {
    this.endpoint = endpoint;
    this.settings = settings;
    this.file = tokenFile(folder, endpoint.name, endpoint.url);
  }

  /** What the file holds, noted so that no error repeats it. */
  private stored() {
    const { client, tokens } = this.file.read();
    for (const secret of [tokens?.access_token, tokens?.refresh_token, client?.client_secret]) {
      if (secret) this.endpoint.secrets.set(secret, 'token');
    }
    return { client, tokens };
  }

  async token(): Promise<string | undefined> {
    return this.stored().tokens?.access_token;
  }

  async onUnauthorized({ response }: { response: Response }): Promise<void> {
    const { resourceMetadataUrl, scope } = extractWWWAuthenticateParams(response);
    this.challenge = { resourceMetadataUrl, scope };
    if (!this.stored().tokens?.refresh_token) throw new SignInNeeded();
    // Once for all the calls in flight, since a refresh token may be good for one use.
    this.renewing ??= this.authorize(this.provider(anyPort)).finally(() => {
      this.renewing = undefined;
    });
    if ((await this.renewing) !== 'AUTHORIZED') throw new SignInNeeded();
  }

  private authorize(provider: OAuthClientProvider, returned?: { authorizationCode: string; iss?: string }) {
    return auth(provider, {
      serverUrl: this.endpoint.url,
      ...this.challenge,
      ...(this.settings.scope && { scope: this.settings.scope }),
      ...returned,
      // Not the transport's own `fetch`: the server's headers are not for the host that signs people in.
      fetchFn: (url, init) => fetch(url, { ...init, signal: AbortSignal.timeout(requestMs) }),
    });
  }

  private provider(redirectUrl: string): OAuthClientProvider {
    const { clientId, clientSecret } = this.settings;
    let verifier = '';
    let discovered: OAuthDiscoveryState | undefined;
    return {
      redirectUrl,
      // Its warnings would quote replies that may hold tokens.
      sdkLogger: {},
      clientMetadata: {
        client_name: 'planchart',
        redirect_uris: [redirectUrl],
        grant_types: ['authorization_code', 'refresh_token'],
        response_types: ['code'],
        token_endpoint_auth_method: 'none',
      },
      clientInformation: () => {
        const { client } = this.stored();
        if (!clientId) return client;
        return { ...(client?.client_id === clientId && client), client_id: clientId, client_secret: clientSecret };
      },
      saveClientInformation: (client) => this.file.update({ client }),
      tokens: () => this.stored().tokens,
      saveTokens: (tokens) => this.file.update({ tokens }),
      invalidateCredentials: (what) =>
        this.file.update(what === 'client' ? { client: undefined } : { tokens: undefined }),
      codeVerifier: () => verifier,
      saveCodeVerifier(made) {
        verifier = made;
      },
      discoveryState: () => discovered,
      saveDiscoveryState(found) {
        discovered = found;
      },
      redirectToAuthorization() {},
    };
  }

  /** Sends a person to the server's sign-in page, waits for their return, and stores the tokens. */
  async signIn(onSignIn: OnSignIn, signal: AbortSignal): Promise<void> {
    const state = randomUUID();
    const listener = await listenForReturn(this.settings.redirectUri ?? anyPort, state);
    try {
      // A client that was registered earlier is tied to that day's port.
      if (this.stored().client && !this.settings.clientId) this.file.update({ client: undefined, tokens: undefined });
      let page: URL | undefined;
      const provider: OAuthClientProvider = {
        ...this.provider(listener.url),
        state: () => state,
        redirectToAuthorization(url) {
          page = url;
        },
      };
      await this.authorize(provider);
      if (!page) return;
      // The address is the server's word, and is about to be opened.
      if (!/^https?:$/.test(page.protocol)) throw new Error('its sign-in page is not a web address');
      const shown = Promise.resolve(onSignIn({ server: this.endpoint.name, url: page.href }));
      const message = `nobody signed in within ${signInMs / 60_000} minutes`;
      const returned = Promise.race([listener.params, shown.then(() => listener.params)]);
      const params = await pTimeout(returned, { milliseconds: signInMs, message, signal });
      const authorizationCode = params.get('code');
      if (!authorizationCode) throw new Error(`the answer was ${JSON.stringify(params.get('error'))}`);
      await this.authorize(provider, { authorizationCode, iss: params.get('iss') ?? undefined });
    } finally {
      listener.close();
    }
  }
}
