import * as haft from '../../index.js';
import { withoutMiddle } from '../mapping/output.js';
import { number, object, text } from '../mapping/schema.js';
import { type BaseToolConfig, MAX_TEXT, pick } from './config.js';
import { type AgentoolTool, dropIn, READY_CONFIG } from './tool.js';

export interface ToolSearchConfig extends BaseToolConfig {
  /** What is searched, by name. */
  tools?: Record<string, { description?: string | undefined }> | undefined;
}

export const toolSearchPrompt = (_: ToolSearchConfig = {}): string =>
  'Search the available tools by name or keyword, best match first. Search before you decide that no tool fits.';

export function createToolSearch(config: ToolSearchConfig = {}): AgentoolTool<haft.ToolSearchInput> {
  return dropIn<'tool_search', haft.ToolSearchInput>(config, {
    name: 'tool-search',
    description: toolSearchPrompt(config),
    schema: object(
      { query: text('Words for what the tool does, or its name.') },
      { max_results: number('Default: 5.') },
    ),
    factory: haft.createToolSearch,
    options: pick(config, ['tools']),
    // A program may fill its registry after it has made this tool.
    cacheKey: () => Object.keys(config.tools ?? {}).join('\n'),
    output({ data }, { query }) {
      if (Object.keys(config.tools ?? {}).length === 0)
        return 'No tools registered. Give createToolSearch() its `tools`.';
      const rows = data.tools.map(({ name, description }) => `${name}: ${description.replace(/\s*\n\s*/g, ' ')}`);
      return withoutMiddle(rows.join('\n'), MAX_TEXT) || `No tools matched query "${query}". Try other words.`;
    },
  });
}

export const toolSearch = createToolSearch(READY_CONFIG);
