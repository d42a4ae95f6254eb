// The README's way to install, under each current version of npm.

import { expect, test } from 'bun:test';
import { chmodSync, cpSync, readFileSync } from 'node:fs';
import { output } from './support/program.ts';
import { folder, repository } from './support/project.ts';

const [, commands] = /```sh\n(.*?)```/s.exec(readFileSync(`${repository}/README.md`, 'utf8'));
const manifest = JSON.parse(readFileSync(`${repository}/package.json`, 'utf8'));

/** A clone as its `prepare` script leaves it. That script, and what it needs, would take ten minutes here. */
function builtClone() {
  const { name, version } = manifest;
  const clone = folder({
    'package.json': JSON.stringify({ ...manifest, scripts: {}, devDependencies: {}, peerDependencies: {} }),
    'package-lock.json': JSON.stringify({ name, version, lockfileVersion: 3, packages: { '': { name, version } } }),
  });
  for (const path of manifest.files) cpSync(`${repository}/${path}`, `${clone}/${path}`, { recursive: true });
  return clone;
}

test.each([10, 11, 12])("the README's commands install the package under npm %i", (version) => {
  const cli = `${import.meta.dir}/npm-versions/node_modules/npm${version}/bin/npm-cli.js`;
  const tools = folder({ npm: `#!/bin/sh\nexec node '${cli}' "$@"\n` });
  chmodSync(`${tools}/npm`, 0o755);
  // Without what `npm test` passes down.
  const inherited = Object.entries(process.env).filter(([name]) => !/^npm_/i.test(name));
  const env = {
    ...Object.fromEntries(inherited),
    PATH: `${tools}:${process.env.PATH}`,
    npm_config_cache: `${tools}/cache`,
  };
  const cwd = folder({ 'package.json': '{ "private": true }', 'a.txt': 'hello' });

  expect(output('sh', ['-c', 'npm --version'], { env })).toStartWith(`${version}.`);
  // The other packages would come from the registry.
  const script = commands.replaceAll('/path/to/haft', builtClone()).replace(' ai @ai-sdk/anthropic ', ' --offline ');
  output('sh', ['-ec', script], { cwd, env });

  const program = "require('@haft/tools').bash.execute({ command: 'cat a.txt' }).then(({ text }) => console.log(text))";
  expect(output('node', ['--eval', program], { cwd })).toBe('hello\n');
});
