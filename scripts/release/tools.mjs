import { join } from 'node:path';
import { root } from '../run.mjs';

/**
 * The path of a program of this folder's package.json.
 * @param {string} name
 */
export const tool = (name) => join(root, 'scripts/release/node_modules/.bin', name);
