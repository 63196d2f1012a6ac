import { addons } from 'storybook/manager-api';

// No add-on has anything to put in the panel.
addons.setConfig({ layoutCustomisations: { showPanel: () => false } });
