import { createRoot } from 'react-dom/client';
import { App } from './app.js';
import { Empty } from './parts.js';
import { archiveSource, serverSource } from './source.js';
import './styles/index.css';

const archive = document.getElementById('archive')?.textContent;
const token = new URLSearchParams(location.search).get('token') ?? '';
const source = archive ? archiveSource(JSON.parse(archive)) : serverSource(token);

const root = createRoot(document.getElementById('root') as HTMLElement, {
  onUncaughtError: (error) =>
    root.render(<Empty title="The inspector could not draw this">{`${error}`}. Reload the page to try again.</Empty>),
});
root.render(<App source={source} />);
