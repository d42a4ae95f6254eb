import { project } from './project.ts';

/** A project with the one file `f`, which has been read. */
export async function opened(content, options = {}) {
  const made = project({ f: content }, options);
  await made.ok('read', { file_path: 'f' });
  return {
    ...made,
    edit: (old_string, new_string, more = {}) => made.ok('edit', { file_path: 'f', old_string, new_string, ...more }),
    editFails: (code, old_string, new_string, more = {}) =>
      made.fails(code, 'edit', { file_path: 'f', old_string, new_string, ...more }),
  };
}

export const patchOf = (body) => ({ patch: `*** Begin Patch\n${body}\n*** End Patch\n` });
