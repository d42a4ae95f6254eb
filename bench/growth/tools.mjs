// An ordinary job for each tool.

import { writeFileSync } from 'node:fs';
import { compactMessages } from '../../dist/index.mjs';
import { callJob, inTree, line, listOf, previewJob, source } from './shapes.mjs';

/** @type {Record<string, (scale: number) => import('./shapes.mjs').Job>} */
export const JOBS = {
  'read, the end of 50,000 lines': (scale) => {
    writeFileSync('f.ts', source(50_000 * scale));
    return callJob('read', { file_path: 'f.ts', offset: -10 });
  },
  'write, 20,000 lines over others': (scale) =>
    previewJob(20_000 * scale, 'write', {
      file_path: 'f.ts',
      content: source(20_000 * scale).replaceAll('0);', '1);'),
    }),
  'edit, 20,000 replacements': (scale) =>
    previewJob(20_000 * scale, 'edit', {
      file_path: 'f.ts',
      old_string: 'compute',
      new_string: 'run',
      replace_all: true,
    }),
  'multi_edit, 100 edits in 2,000 lines': (scale) => {
    const edits = listOf(100 * scale, (n) => ({ old_string: line(n * 20), new_string: `let x${n};` }));
    return previewJob(2000 * scale, 'multi_edit', { file_path: 'f.ts', edits });
  },
  'multi_edit, the same with stray trailing spaces': (scale) => {
    const edits = listOf(100 * scale, (n) => ({ old_string: `${line(n * 20)}  `, new_string: `let x${n};` }));
    return previewJob(2000 * scale, 'multi_edit', { file_path: 'f.ts', edits });
  },
  'apply_patch, 1,000 chunks in 20,000 lines': (scale) => {
    const chunks = listOf(1000 * scale, (n) => `@@\n ${line(n * 20)}\n-${line(n * 20 + 1)}\n+let x;\n`).join('');
    return previewJob(20_000 * scale, 'apply_patch', {
      patch: `*** Begin Patch\n*** Update File: f.ts\n${chunks}*** End Patch`,
    });
  },
  'diff, 10,000 lines': (scale) => {
    const old_content = source(10_000 * scale);
    return callJob('diff', { old_content, new_content: old_content.replaceAll('5);', '6);') });
  },
  'ls, 1,000 files': (scale) => inTree(1000 * scale, callJob('ls', { depth: 2 })),
  'glob, 1,000 files': (scale) => inTree(1000 * scale, callJob('glob', { pattern: '*.ts', head_limit: 0 })),
  'grep, 20,000 matches': (scale) => {
    // Ten times this is past the default limits of a result.
    const limits = { maxSearchResults: 200_000, maxSearchDataBytes: 50_000_000 };
    return inTree(
      1000 * scale,
      callJob('grep', { pattern: 'compute', output_mode: 'content', head_limit: 0 }, { limits }),
    );
  },
  'bash, 100,000 lines of output': (scale) => callJob('bash', { command: `seq ${100_000 * scale}` }),
  'the gate, a script of 1,000 commands': (scale) => {
    const command = listOf(1000 * scale, (n) => `: "$(pwd)" ${n}`).join('\n');
    const gate = ({ commands }) => ({ action: commands?.length > 0 ? 'rewrite' : 'deny', input: { command: 'true' } });
    return callJob('bash', { command }, { gate });
  },
  'task_update, in a chain of 1,000 tasks': (scale) => {
    const task = (n) => ({ id: `t${n}`, subject: line(n), status: 'pending', blocks: [`t${n + 1}`] });
    writeFileSync('tasks.json', JSON.stringify(listOf(1000 * scale, task)));
    return callJob('task_update', { taskId: 't0', addBlocks: ['t9'] }, { taskUpdate: { tasksFile: 'tasks.json' } });
  },
  'tool_search, 500 tools': (scale) => {
    const tools = Object.fromEntries(listOf(500 * scale, (n) => [`tool_${n}`, { description: source(5) }]));
    return callJob('tool_search', { query: 'compute value3' }, { toolSearch: { tools } });
  },
  'output_validator, 10,000 items': (scale) => {
    const schema = { type: 'array', uniqueItems: true, items: { type: 'object', required: ['n'] } };
    const content = JSON.stringify(listOf(10_000 * scale, (n) => ({ n })));
    return callJob('output_validator', { content }, { outputValidator: { schema } });
  },
  'compactMessages, 1,000 messages': (scale) => {
    const messages = listOf(1000 * scale, (n) => ({ role: n % 2 ? 'assistant' : 'user', content: source(30) }));
    const options = { maxContextTokens: 200_000, summarize: () => 'A summary.', onCompactionFailure: 'throw' };
    return { run: () => compactMessages({ messages, ...options }) };
  },
};
