import { createRoot } from 'react-dom/client';
import { App } from './app.js';
import { archiveSource, serverSource } from './source.js';

const archive = document.getElementById('archive')?.textContent;
const token = new URLSearchParams(location.search).get('token') ?? '';
const source = archive ? archiveSource(JSON.parse(archive)) : serverSource(token);

createRoot(document.getElementById('root') as HTMLElement).render(<App source={source} />);
