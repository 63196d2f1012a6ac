import { scriptJson } from './page.js';

/** The bridge: says whose page is in the frame, and passes it the events of this process. */
export const bridgePage = (hosted: string): string => `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="color-scheme" content="light dark">
<link rel="icon" href="data:,">
<title>planchart in the Stately inspector</title>
<style>
  body { margin: 0; height: 100vh; display: flex; flex-direction: column; font: 13px/1.5 system-ui, sans-serif }
  p { margin: 0; padding: 8px 16px; border-bottom: 1px solid #8886 }
  iframe { flex: 1; border: 0 }
</style>
<p>The page below is hosted by a third party, <b id="host"></b>. It needs a network, and it is given the chart and the
states of your runs. <code>planchart inspect</code> works offline. <b id="status" role="status"></b></p>
<iframe title="Stately inspector"></iframe>
<script>
  const hosted = new URL(${scriptJson(hosted)});
  const frame = document.querySelector('iframe');
  const status = document.getElementById('status');
  document.getElementById('host').textContent = hosted.host;

  // Read at once, as the process may be gone by the time that the hosted page has loaded.
  let held = [];
  const forward = (event) => frame.contentWindow.postMessage(event, hosted.origin);
  const source = new EventSource('/events' + location.search);
  source.onmessage = ({ data }) => (held ? held.push(JSON.parse(data)) : forward(JSON.parse(data)));
  source.onerror = () => {
    source.close();
    status.textContent = 'The program has stopped sending.';
  };
  addEventListener('message', (message) => {
    if (message.source !== frame.contentWindow || message.data?.type !== '@statelyai.connected') return;
    held?.forEach(forward);
    held = undefined;
  });
  frame.src = hosted;
</script>
</html>`;
