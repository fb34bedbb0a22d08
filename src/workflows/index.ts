export { addon } from './addon.js';
export { addonSet } from './set/addon-set.js';
