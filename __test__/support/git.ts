import { output } from './program.ts';
import { folder } from './project.ts';

/** A new folder with `files`, after `git apply` of the diff. */
export function gitApplied(files, diff) {
  const cwd = folder(files);
  if (diff !== '') output('git', ['-c', 'core.autocrlf=false', 'apply', '--whitespace=nowarn'], { cwd, input: diff });
  return cwd;
}
