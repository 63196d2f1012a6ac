import type { StorybookConfig } from '@storybook/react-vite';

export default {
  stories: ['../stories/**/*.stories.tsx'],
  framework: { name: '@storybook/react-vite', options: { builder: { viteConfigPath: '.storybook/vite.config.ts' } } },
  core: { disableTelemetry: true, disableWhatsNewNotifications: true },
  features: { actions: false, controls: false, interactions: false, sidebarOnboardingChecklist: false },
  typescript: { reactDocgen: false },
} satisfies StorybookConfig;
