// The same files, searched in each of the ways that a search can run.

import * as disk from 'node:fs/promises';
import { BACK_ENDS, opened } from './back-ends.ts';
import { folder } from './project.ts';

/** Each takes workspace options with a `cwd` on this machine's disk. These ways can all show links. */
export const DISK_SEARCH_SETUPS = {
  'a scan': async (options) => opened({ ...options, search: { index: false } }),
  async 'the index'(options) {
    const made = opened({ ...options, limits: { indexMinFiles: 1, ...options.limits } });
    await made.workspace.warm();
    return made;
  },
  'node:fs/promises': async (options) => opened({ ...options, fs: disk }),
};

/** Each takes files, and perhaps workspace options. */
export const SEARCH_SETUPS = {
  ...Object.fromEntries(
    Object.entries(DISK_SEARCH_SETUPS).map(([way, open]) => [
      way,
      (files, options) => open({ cwd: folder(files), ...options }),
    ]),
  ),
  memory: BACK_ENDS.memory,
  'an object store': BACK_ENDS['an object store'],
};

export const filesOf = ({ data }) => data.files.toSorted();
