// Times one searcher on one tree, in a process of its own, so that its memory and its file watches affect no other.

import { median, ok } from '../harness.mjs';

/** @typedef {{ tool: 'grep' | 'glob', input: { pattern: string, ignore_case?: boolean, head_limit?: number } }} Query */
/** @typedef {{ ms: number, files: string[] }} Answer */
/** @typedef {{ buildMs: number, bytes: number, answers: Answer[] }} Measured */
/** @typedef {(cwd: string) => Promise<(query: Query) => Promise<string[]> | string[]>} Start */

/** @type {(search: object) => Promise<Start>} */
async function haft(search) {
  const { createWorkspace } = await import('../../dist/index.mjs');
  await createWorkspace({ search: { index: false }, sandbox: false }).warm();
  return async (cwd) => {
    const workspace = createWorkspace({ cwd, search, sandbox: false });
    await workspace.warm();
    return async ({ tool, input }) => ok(await workspace.call(tool, { head_limit: 0, ...input })).data.files;
  };
}

/** @type {Record<string, () => Promise<Start>>} */
const CONTENDERS = {
  haft: () => haft({}),
  haftByStat: () => haft({ verify: 'stat' }),

  async fff() {
    const { FileFinder } = await import('@ff-labs/fff-node');
    const unwrap = (result) => {
      if (!result.ok) throw new Error(result.error);
      return result.value;
    };
    const everyFile = { maxMatchesPerFile: 1, pageSize: 1_000_000, maxFileSize: 1 << 30, smartCase: false };
    return async (basePath) => {
      const finder = unwrap(FileFinder.create({ basePath }));
      unwrap(await finder.waitForIndexReady(600_000));
      return ({ input: { pattern } }) => {
        const found = unwrap(finder.grep(pattern, { ...everyFile, mode: /^\w+$/.test(pattern) ? 'plain' : 'regex' }));
        return found.items.map((item) => item.relativePath);
      };
    };
  },
};

/** @type {{ name: string, cwd: string, queries: Query[], rounds: number }} */
const { name, cwd, queries, rounds } = JSON.parse(process.argv[2]);
const start = await CONTENDERS[name]();
const bytesBefore = process.memoryUsage.rss();
const buildStart = performance.now();
const search = await start(cwd);
const buildMs = performance.now() - buildStart;
const bytes = process.memoryUsage.rss() - bytesBefore;

const times = queries.map(() => []);
const files = [];
// In turns, so that no query finds its own data in the processor's cache.
for (let round = 0; round < rounds; round++) {
  for (const [index, query] of queries.entries()) {
    const queryStart = performance.now();
    files[index] = await search(query);
    times[index].push(performance.now() - queryStart);
  }
}
const answers = queries.map((_, index) => ({ ms: median(times[index]), files: files[index] }));
process.stdout.write(JSON.stringify({ buildMs, bytes, answers }), () => process.exit());
