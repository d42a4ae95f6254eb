// The main job on real input: a scripted model searches, reads and edits the Linux tree through `generateText`.

import { equal, match } from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { generateText, stepCountIs } from 'ai';
import { MockLanguageModelV3 } from 'ai/test';
import { createWorkspace } from '../../dist/index.mjs';
import { linuxTree } from '../corpus.mjs';
import { figure, ok, scratchFolder } from '../harness.mjs';

// An edit never writes through a hard link, so a copy made of links leaves the corpus as it is.
const cwd = `${scratchFolder()}/linux`;
execFileSync('sh', ['-c', 'cp -al "$0" "$1" 2>/dev/null || cp -a --remove-destination "$0/." "$1"', linuxTree(), cwd]);

const file_path = 'net/ipv4/tcp_ipv4.c';
const ORIGINAL_CODE =
  'if (addr_len < sizeof(struct sockaddr_in))\n\t\treturn -EINVAL;\n\n\tif (usin->sin_family != AF_INET)';
// The model indents with spaces where the file has tabs, so the edit needs a tolerant match.
const withSpaces = `\t${ORIGINAL_CODE}`.replaceAll('\t', '    ');
const turns = [
  ['grep', { pattern: '^int tcp_v4_connect\\(', output_mode: 'content', type: 'c' }],
  ['read', { file_path, offset: 190, limit: 60 }],
  ['edit', { file_path, old_string: withSpaces, new_string: withSpaces.replace('-EINVAL', '-ERANGE /* too short */') }],
  ['grep', { pattern: 'ERANGE /\\* too short' }],
];
const usage = { inputTokens: { total: 0 }, outputTokens: { total: 0 } };
const model = new MockLanguageModelV3({
  doGenerate: async () => {
    const content = turns.splice(0, 1).map(([toolName, input]) => ({
      type: 'tool-call',
      toolCallId: `c${turns.length}`,
      toolName,
      input: JSON.stringify(input),
    }));
    return { content, finishReason: { unified: content.length > 0 ? 'tool-calls' : 'stop' }, usage, warnings: [] };
  },
});

const workspace = createWorkspace({ cwd });
const start = performance.now();
const { steps } = await generateText({
  model,
  tools: workspace.tools(),
  stopWhen: stepCountIs(9),
  prompt: 'Change the error.',
});
const elapsed = performance.now() - start;
const [found, , edited, foundAgain] = steps.flatMap((step) => step.toolResults.map(({ output }) => ok(output)));
match(found.text, /^net\/ipv4\/tcp_ipv4\.c:\d+:/m);
equal(edited.data.match, 'indentation');
equal(foundAgain.text, file_path);
const original = readFileSync(`${linuxTree()}/${file_path}`, 'utf8');
equal(
  readFileSync(`${cwd}/${file_path}`, 'utf8'),
  original.replace(ORIGINAL_CODE, ORIGINAL_CODE.replace('-EINVAL', '-ERANGE /* too short */')),
);
console.log(`| grep, read, edit and grep in the Linux tree | ${figure(elapsed)} ms | | | |`);
await workspace.close();
