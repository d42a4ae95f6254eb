// Every job of the growth benchmark. Each can be made at any scale, in the current folder.

import * as editing from './editing.mjs';
import * as reading from './reading.mjs';
import * as search from './search.mjs';
import * as tools from './tools.mjs';

export const JOBS = { ...tools.JOBS, ...editing.JOBS, ...reading.JOBS, ...search.JOBS };
