// Takes credentials out of errors. Every pattern here starts at a fixed word or at the start of a run of characters,
// and consumes what it scans, so that hostile text costs linear time.
import { isObject, type Json } from '../../machines/json.js';

const mark = '[redacted]';

const secretEndings =
  /(authorization|cookies?|passw(or)?ds?|passphrase|passcode|pwd|secrets?|credentials?|signature|jwt|sess(ion)?id|^cv[vc]2?|^(basic|proxy|x)?auth)$/;
/** Most keys name a record, so a key is a credential only if its name says so. */
const secretKeys =
  /(api|access|private|secret|subscription|signing|encryption|master|account|licen[cs]e|app(lication)?|auth|client|consumer|shared|session|role|admin|functions|ssh|hmac|webhook|deploy|stripe|openai|anthropic)keys?$/;
const recordKeys = /(primary|foreign|partition|sort|range|hash|unique|duplicate|idempotency|cache|object|public)key$/;
/** Most tokens are credentials, so a token is one unless its name says otherwise. */
const plainTokens =
  /(page|paging|pagination|next|prev(ious)?|continuation|cursor|sync|delta|resume|idempotency|unexpected|per)token$/;

function isSecretName(name: string): boolean {
  const bare = name.slice(-64).replace(/[-_]?(value|Value|VALUE|[bB]ase64|BASE64|[pP]em|PEM|\d{1,3})$/, '');
  const letters = bare.toLowerCase().replace(/[^a-z\d]/g, '');
  if (letters.endsWith('token')) return !plainTokens.test(letters);
  // An environment variable, such as MAPS_KEY.
  if (/[A-Z\d]_(KEY|PASS|PAT)$/.test(bare)) return !recordKeys.test(letters);
  return (
    secretEndings.test(letters) ||
    secretKeys.test(letters) ||
    /^(db|smtp|mail|ftp|proxy|redis|admin|user|auth|key)?pass$|(access|refresh|api|auth)tokens$/.test(letters)
  );
}

/** Not a word, a number or a name that a person made up. */
const looksRandom = (text: string): boolean =>
  text.length >= 8 && /[a-z]/i.test(text) && (/\d/.test(text) || (text.match(/[a-z][A-Z]/g)?.length ?? 0) > 2);

/** Credentials that are known by their shape, wherever they stand. */
const shapes = new RegExp(
  [
    /(?:sk|xai|pplx|nvapi|glpat|xox[a-z]|xapp|pypi)-(?=[\w*-]{0,40}[\dA-Z*])[\w*-]{16,}/,
    /(?:[sr]k_(?:live|test)|whsec|gh[opsur]|github_pat|shp(?:at|ss|ca))_[\w*]{8,}/,
    /(?:npm|hf|gsk)_[A-Za-z\d]{30,}/,
    /(?:AKIA|ASIA)[A-Z\d]{16}\b|AIza[\w-]{30,}|ya29\.[\w.-]{20,}|SG\.[\w-]{16,}\.[\w-]{16,}/,
    // A JSON Web Token, and the client secret of a Stripe intent
    /eyJ[\w-]{8,}\.eyJ[\w.-]{8,}|(?:pi|seti)_[A-Za-z\d]+_secret_\w+/,
  ]
    .map(({ source }) => `(?<![\\w-])(?:${source})`)
    .join('|'),
  'g',
);

/** Each pattern's first group stays, and the rest of its match goes. */
const labelled = [
  /(-----BEGIN [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----)(?:[^-]|-(?!----))*/g,
  /(\b(?:set-)?cookie: ?)[\w.-]{1,64}=[^\r\n"'\\]*/gi,
  /(\bauthorization\\?["']? ?[:=] ?\\?["']?(?:bearer|basic|token|bot|apikey|key|negotiate|ntlm) +)[^\s"'\\,]+/gi,
  // Webhooks and Telegram's API, whose paths are their credentials
  /(hooks\.slack\.com\/\w{1,20}\/|discord(?:app)?\.com\/api\/webhooks\/|\/bot(?=\d{6,12}:))[\w/:-]+/g,
  // A command line, as a failed child process quotes it
  /(\s(?:-u|--user)[ =]["']?[\w.@-]{0,64}:)(?!\d+\s)[^\s"']+/g,
];

/** `rest` is a URL after its `://`. */
function withoutUser(scheme: string, rest: string): string {
  const authority = rest.split(/[/?#]/, 1)[0] as string;
  const isWeb = /(http|ws)s?$/i.test(scheme);
  const inAuthority = authority.lastIndexOf('@');
  if (!authority.slice(0, inAuthority < 0 ? undefined : inAuthority).includes(':')) {
    // A lone name before the @ of a web address is a token. Elsewhere it is most often a user, as in ssh://git@host.
    const isToken = inAuthority > 0 && (isWeb || looksRandom(authority.slice(0, inAuthority)));
    return isToken ? mark + rest.slice(inAuthority) : rest;
  }
  const isHostAndPort = inAuthority < 0 && /^(\[[\da-f:.]+\](:\d+)?|[^:]*:\d+)(?![\w[])/i.test(authority);
  if (isWeb && isHostAndPort) return rest;
  // A password that was not escaped may hold a slash or an @, and a long text may have been cut in the middle of it.
  const end = isWeb && inAuthority >= 0 ? inAuthority : rest.lastIndexOf('@');
  if (end >= 0) return mark + rest.slice(end);
  return !isHostAndPort && rest.endsWith('[cut:') ? `${mark}[cut:` : rest;
}

/** A name and what joins it to a value: in a query, a header, JSON (also escaped), XML, a command line or a sentence. */
const names = /(?<![\w-])([\w-]{1,64})(\\{0,7}["']?\]? {0,3}(?:=>|[:=]|%3D) {0,8}|>| )/gi;
const quoted = /(\\{0,7})(["'`])/y;
const unquoted = /[^\s&"'`<>,;\\]+/y;
const notValues = /^(null|undefined|true|false|none|required|missing|invalid|expired|bearer|basic)\W?$|^[[{(]/i;

/** Where the text in quotes that starts at `from` ends. In JSON inside JSON, the quote comes after `escapes` backslashes. */
function closingQuote(text: string, from: number, quote: string, escapes: number): number {
  let slashes = 0;
  for (let at = from; at < text.length; at++) {
    if (text[at] === quote && slashes % (2 * escapes + 2) === escapes) return at - escapes;
    slashes = text[at] === '\\' ? slashes + 1 : 0;
  }
  return text.length;
}

function matchAt(pattern: RegExp, text: string, index: number): RegExpExecArray | null {
  pattern.lastIndex = index;
  return pattern.exec(text);
}

/** Replaces the value that follows the name of a credential. */
function withoutNamedValues(text: string): string {
  let kept = '';
  let copied = 0;
  /** The last unquoted value that was looked at and left: a name inside it must not have it scanned again. */
  let scanned = 0;
  for (const { 0: lead, 1: name = '', 2: joint = '', index } of text.matchAll(names)) {
    if (index < copied) continue;
    const before = text.slice(Math.max(0, index - 16), index);
    const inQuery = joint === '=' && /[?&]$/.test(before);
    // In a sentence the word before says which key or token it is: "API key", "page token".
    const fullName = /^(key|token)$/i.test(name) ? (/\w+ $/.exec(before)?.[0] ?? '') + name : name;
    const isScheme = joint === ' ' && /^(bearer|basic)$/i.test(name);
    const isCode = inQuery && /^(code|appid)$/i.test(name);
    if (!(isSecretName(fullName) || isScheme || isCode || (inQuery && /^(key|sig)$/i.test(name)))) continue;

    const isProse = joint === ' ' && !name.startsWith('-');
    let start = index + lead.length;
    let end: number;
    const [opening, escapes = '', quote = ''] = matchAt(quoted, text, start) ?? [];
    if (opening) {
      // "Unexpected token '<'" and 'secret "db" not found' quote no credential.
      if (isProse && !/^pass/i.test(name) && !looksRandom(text.slice(start + 1, start + 65).split(quote, 1)[0] ?? ''))
        continue;
      start += opening.length;
      end = closingQuote(text, start, quote, escapes.length);
    } else {
      const value = matchAt(unquoted, start < scanned ? text.slice(0, start + 256) : text, start)?.[0] ?? '';
      end = start + value.length;
      scanned = Math.max(scanned, end);
      const startsSentence = joint.includes(':') && /^[A-Z]?[a-z]+ \w/.test(text.slice(start, start + 24));
      const isBearer = isScheme && value.length >= 8 && !/^[A-Z]?[a-z]{1,19}\W?$/.test(value);
      const isValue = isProse || isCode ? isBearer || looksRandom(value) : /\w/.test(value) && !startsSentence;
      if (!isValue || notValues.test(value)) continue;
      end = start + (matchAt(unquoted, text, start)?.[0].length ?? 0);
    }
    if (end === start) continue;
    kept += text.slice(copied, start) + mark;
    copied = end;
  }
  return kept + text.slice(copied);
}

export function redactText(text: string): string {
  const unlabelled = labelled.reduce((rest, pattern) => rest.replace(pattern, `$1${mark}`), text);
  const withoutUsers = unlabelled.replace(
    /(\w{0,12}):\/\/((?:(?!\w{0,12}:\/\/)[^\s"<>])*)/g,
    (_, scheme, rest) => `${scheme}://${withoutUser(scheme, rest)}`,
  );
  return withoutNamedValues(withoutUsers.replace(shapes, mark));
}

/** A flag or a count says nothing secret, and `auth: { user, pass }` is looked into. */
const holdsSecret = (name: string, value: Json): boolean =>
  value !== null && typeof value !== 'boolean' && !(/^auth$/i.test(name) && isObject(value)) && isSecretName(name);

/** In a list, a value may follow its name: `['--password', 'x']` or `['x-api-key', 'x']`. */
function followsName(name: Json | undefined, value: Json): boolean {
  if (typeof name !== 'string' || typeof value !== 'string' || !/^[\w-]{1,64}$/.test(name)) return false;
  return isSecretName(name) && (name.startsWith('--') || looksRandom(value));
}

/** A copy without the credentials that can be known by their name, their place or their shape. */
export function redact(json: Json): Json {
  if (typeof json === 'string') return redactText(json);
  if (Array.isArray(json)) return json.map((item, index) => (followsName(json[index - 1], item) ? mark : redact(item)));
  if (!isObject(json)) return json;
  // As in `{ name: 'API_KEY', value }`, or a validator's `{ path: 'password', value }`.
  const label = [json.name, json.key, json.path, json.field].find((name) => typeof name === 'string');
  return Object.fromEntries(
    Object.entries(json).map(([key, value]) => [
      redactText(key),
      holdsSecret(key === 'value' && label ? label : key, value) ? mark : redact(value),
    ]),
  );
}
