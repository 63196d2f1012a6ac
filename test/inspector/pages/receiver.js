import { createBrowserReceiver } from '@statelyai/inspect';

globalThis.received = [];
// The sender listens for the receiver only once the frame has loaded, as it has by the time that a real app starts.
addEventListener('load', () =>
  setTimeout(() => createBrowserReceiver().subscribe((event) => globalThis.received.push(event)), 100),
);
