// A small runner, which works alike in Node and Bun on every system.

const assert = require('node:assert/strict');
const fs = require('node:fs');
const { tmpdir } = require('node:os');
const { dirname, join } = require('node:path');
const { createWorkspace } = require('@haft/tools');

/** Runs the checks whose names hold the program's argument, or all. Each gets `project`, which makes a workspace. */
module.exports = async function runChecks(checks) {
  const chosen = Object.entries(checks).filter(([name]) => name.includes(process.argv[2] ?? ''));
  for (const [name, check] of chosen) {
    const top = fs.realpathSync.native(fs.mkdtempSync(join(tmpdir(), 'haft-check-')));
    const opened = [];
    const project = (files = {}, options = {}) => {
      const cwd = join(top, 'Project');
      fs.mkdirSync(cwd, { recursive: true });
      for (const [file, content] of Object.entries(files)) {
        fs.mkdirSync(dirname(join(cwd, file)), { recursive: true });
        fs.writeFileSync(join(cwd, file), content);
      }
      const workspace = createWorkspace({ cwd, ...options });
      opened.push(workspace);
      return {
        cwd,
        workspace,
        onDisk: (file) => fs.readFileSync(join(cwd, file), 'utf8'),
        async ok(tool, input) {
          const result = await workspace.call(tool, input);
          assert.equal(result.status, 'ok', result.text);
          return { ...result.data, text: result.text };
        },
        async fails(code, tool, input) {
          const result = await workspace.call(tool, input);
          assert.equal(result.code, code, `${JSON.stringify(input)}: ${result.text}`);
          return result.text;
        },
      };
    };
    try {
      await check(project);
      console.log(`ok: ${name}`);
    } catch (error) {
      console.log(`FAILED: ${name}\n${error.stack}`);
      process.exitCode = 1;
    }
    await Promise.all(opened.map((workspace) => workspace.close()));
    fs.rmSync(top, { recursive: true, force: true, maxRetries: 5 });
  }
  console.log(process.exitCode || chosen.length === 0 ? 'failed' : 'passed');
};
