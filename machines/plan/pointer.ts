// JSON Pointers (RFC 6901), without their leading slash.
export type Path = (string | number)[];

export const pointerOf = (path: Path): string =>
  path.map((key) => String(key).replaceAll('~', '~0').replaceAll('/', '~1')).join('/');

/** The key that one part of a pointer stands for. */
export const keyOfToken = (token: string): string => token.replaceAll('~1', '/').replaceAll('~0', '~');
