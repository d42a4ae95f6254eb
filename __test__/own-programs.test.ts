// Haft as a dependency of the very project that the agent works in.

import { expect, test } from 'bun:test';
import { cpSync } from 'node:fs';
import { pdf, prose } from './support/pdf.ts';
import { output } from './support/program.ts';
import { folder, repository, tree } from './support/project.ts';

test.each(['namespaces', 'landlock'])(
  "a command that rewrites or removes Haft's programs does not change what the host runs: %s",
  async (tier) => {
    const outside = folder();
    const cwd = folder({ 'a.pdf': await pdf(1, prose), standIn: `#!/bin/sh\ntouch ${outside}/ran\n` });
    cpSync(`${repository}/dist`, `${cwd}/node_modules/haft`, { recursive: true });
    const program = `
      const { createWorkspace } = require('./node_modules/haft/index.js');
      const inNewWorkspace = async (tool, input) => {
        const workspace = createWorkspace({ sandbox: { tier: '${tier}' } });
        const { text } = await workspace.call(tool, input);
        await workspace.close();
        return text;
      };
      (async () => {
        const texts = [];
        for (const change of ['rm $p; cp standIn $p; chmod +x $p', 'rm $p']) {
          const command = 'for p in node_modules/haft/haft-{supervisor,document-parser}; do ' + change + '; done; echo changed';
          texts.push(await inNewWorkspace('bash', { command }));
          texts.push(await inNewWorkspace('read', { file_path: 'a.pdf' }));
          texts.push(await inNewWorkspace('bash', { command: 'echo confined' }));
        }
        console.log(JSON.stringify(texts));
      })();`;
    const texts = JSON.parse(output('node', ['--eval', program], { cwd }));
    const round = ['changed', expect.stringContaining('Café sentence 1.1'), 'confined'];
    expect([tree(outside), texts]).toEqual([{}, [...round, ...round]]);
  },
);
