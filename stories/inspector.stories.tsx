import recordings from 'virtual:planchart/recordings';
import type { Meta, StoryObj } from '@storybook/react-vite';
import { App } from '../src/inspector/ui/app.js';
import { archiveSource } from '../src/inspector/ui/source.js';
import { styled } from './styled.js';

export default { title: 'Inspector', decorators: [styled], parameters: { layout: 'fullscreen' } } satisfies Meta;

function recorded(name: string): StoryObj {
  const source = archiveSource(recordings[name] ?? []);
  return {
    beforeEach() {
      // Storybook opens links outside the story's frame, and the address may still name an inner run of the last story.
      document.querySelector('base')?.remove();
      history.replaceState(null, '', location.search);
    },
    render: () => <App source={source} />,
  };
}

export const Travel = recorded('travel');
export const FlakyTest = recorded('flaky-test');
export const CodeChange = recorded('code-change');
export const Research = recorded('research');
export const Refunds = recorded('refunds');
