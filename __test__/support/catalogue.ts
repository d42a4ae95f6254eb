import { readFileSync } from 'node:fs';
import { repository } from './project.ts';

/** Every tool, from the page that the build writes, so that a new one cannot be forgotten. */
export const ALL_TOOLS = [
  ...readFileSync(`${repository}/docs/reference/tools.md`, 'utf8').matchAll(/^## ([a-z_]+)$/gm),
].map(([, name]) => name);
