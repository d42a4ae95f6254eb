import { expect, test } from 'bun:test';
import { spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { folder, repository } from './support/project.ts';

const compare = (env = {}, ...flags) =>
  spawnSync('node', [`${repository}/scripts/api.mjs`, ...flags], { encoding: 'utf8', env: { ...process.env, ...env } });

test('the public API is what api.txt records', () => {
  expect(compare()).toMatchObject({ stderr: '', status: 0 });
});

test('recording cannot hide a break', () => {
  const gone = '. ReadInput.lines?: number';
  const recorded = readFileSync(`${repository}/api.txt`, 'utf8');
  const HAFT_API_SNAPSHOT = `${folder({ 'api.txt': recorded.replace('. ReadInput.limit?: number', gone) })}/api.txt`;
  expect(compare({ HAFT_API_SNAPSHOT }, '--record')).toMatchObject({
    stderr: expect.stringContaining(gone),
    status: 1,
  });
  expect(readFileSync(HAFT_API_SNAPSHOT, 'utf8').split('\n').sort()).toEqual([...recorded.split('\n'), gone].sort());
});
