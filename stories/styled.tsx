import type { Decorator } from '@storybook/react-vite';
import styles from '../src/inspector/ui/styles/index.css?inline';

/** The inspector's styles, for as long as its story is shown. An imported style sheet would stay for every later story. */
export const styled: Decorator = (Story) => (
  <>
    <style>{styles}</style>
    <Story />
  </>
);
