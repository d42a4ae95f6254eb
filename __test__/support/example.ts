import { execFile } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { folder, link, repository } from './project.ts';

/** What the JavaScript example on a page of the manual prints, run by Node in a folder with `files`. */
export async function runExample(page, { files = {}, args = [], env = process.env }) {
  const [, code] = readFileSync(join(repository, page), 'utf8').match(/```js\n(.*?)```/s);
  const cwd = folder({ ...files, 'example.mjs': code, 'node_modules/@haft/tools': link(repository) });
  return (await promisify(execFile)('node', ['example.mjs', ...args], { cwd, env })).stdout;
}
