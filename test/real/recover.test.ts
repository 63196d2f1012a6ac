import { describeRecovery } from '../stores/recover.js';
import { sqlitePlace } from '../stores/sqlite-place.js';

describeRecovery('sqliteStore', sqlitePlace);
