// memory and the four task tools.

import * as haft from '../../index.js';
import { withoutMiddle } from '../mapping/output.js';
import { choice, list, object, record, text } from '../mapping/schema.js';
import { type BaseToolConfig, MAX_TEXT, unlessRemote } from './config.js';
import { type AgentoolTool, dropIn, type Mapping, READY_CONFIG } from './tool.js';

export interface MemoryConfig extends BaseToolConfig {
  /** Default: `.agentool/memory` in `cwd`. */
  memoryDir?: string | undefined;
}

export const memoryPrompt = (_: MemoryConfig = {}): string =>
  'A persistent key-value memory that outlasts this conversation. Actions: read, write, list and delete.';

const ACTIONS = ['read', 'write', 'list', 'delete'];

const withoutLeadingDots = (key: string): string => String(key).replace(/^\.+/, '');

function memoryErrorPrefix({ code }: haft.ErrorResult, { action, key, content }: haft.MemoryInput): string | undefined {
  if (code !== 'invalid-input' || !ACTIONS.includes(action)) return undefined;
  if (!key?.trim()) return 'A key is required, and must not be empty.';
  if (withoutLeadingDots(key) === '') return 'The key is empty after stripping its leading dots.';
  if (/[/\\]/.test(key)) return 'Invalid key: path traversal is not allowed.';
  return action === 'write' && content === undefined ? 'Content is required.' : undefined;
}

export function createMemory(config: MemoryConfig = {}): AgentoolTool<haft.MemoryInput> {
  const action = choice(ACTIONS, 'What to do.');
  const mapping: Mapping<'memory', haft.MemoryInput> = {
    name: 'memory',
    description: memoryPrompt(config),
    schema: object({ action }, { key: text('A short name. Needed by all but list.'), content: text('For write.') }),
    factory: haft.createMemory,
    options: { memoryDir: config.memoryDir ?? unlessRemote(config, '.agentool/memory') },
    createsCwd: true,
    output({ data: { key, keys, content } }, { action }) {
      if (keys !== undefined) return withoutMiddle(keys.join('\n'), MAX_TEXT) || 'No memory entries found.';
      if (content === undefined) return `Deleted memory "${key}".`;
      return action === 'write' ? `Saved memory "${key}".` : content;
    },
    errorPrefix: memoryErrorPrefix,
  };
  return dropIn(config, {
    ...mapping,
    input({ key, ...rest }) {
      if (rest.action === 'list') return { action: 'list' };
      return key === undefined ? rest : { ...rest, key: withoutLeadingDots(key) };
    },
    // Haft's own `memory` keeps the dots, so the folder may hold such an entry, and `list` shows it.
    async afterFailure({ error, message }, input, call) {
      const mayExistWithDots =
        error.code === 'not-found' && input.action !== 'write' && String(input.key).startsWith('.');
      return mayExistWithDots ? dropIn(config, mapping).execute(input, call) : message;
    },
  });
}

interface TasksConfig extends BaseToolConfig {
  /** Default: `.agentool/tasks.json` in `cwd`. */
  tasksFile?: string | undefined;
}
export type TaskCreateConfig = TasksConfig;
export type TaskGetConfig = TasksConfig;
export type TaskUpdateConfig = TasksConfig;
export type TaskListConfig = TasksConfig;

const TASK_ID = text("The task's id.");
const SUBJECT = text('A short title.');
const DESCRIPTION = text('What is to be done.');

const taskStore = (config: TasksConfig, extraOptions: object = {}) => ({
  createsCwd: true,
  options: {
    tasksFile: config.tasksFile ?? unlessRemote(config, '.agentool/tasks.json'),
    ...extraOptions,
  },
});

function formatTask(task: haft.Task): string {
  const fields = {
    ID: task.id,
    Subject: task.subject,
    Description: task.description,
    Status: task.status,
    Owner: task.owner,
    Active: task.activeForm,
    Blocks: task.blocks.join(', '),
    'Blocked by': task.blockedBy.join(', '),
    Metadata: Object.keys(task.metadata ?? {}).length > 0 && JSON.stringify(task.metadata),
    Created: task.createdAt,
    Updated: task.updatedAt,
  };
  const lines = Object.entries(fields).flatMap(([label, value]) => (value ? [`${label}: ${value}`] : []));
  return withoutMiddle(lines.join('\n'), MAX_TEXT);
}

export const taskCreatePrompt = (_: TaskCreateConfig = {}): string =>
  'Create a task, with the status pending. Use tasks to track work of several steps.';

export function createTaskCreate(config: TaskCreateConfig = {}): AgentoolTool<haft.TaskCreateInput> {
  return dropIn<'task_create', haft.TaskCreateInput>(config, {
    name: 'task-create',
    description: taskCreatePrompt(config),
    schema: object(
      { subject: SUBJECT, description: DESCRIPTION },
      { metadata: record('Anything else to keep with it.') },
    ),
    factory: haft.createTaskCreate,
    ...taskStore(config),
    output: ({ data: { task } }) => `Created task ${task.id}.\n${formatTask(task)}`,
  });
}

export const taskGetPrompt = (_: TaskGetConfig = {}): string => 'Retrieve a task by its ID, with all of its details.';

export function createTaskGet(config: TaskGetConfig = {}): AgentoolTool<haft.TaskGetInput> {
  return dropIn<'task_get', haft.TaskGetInput>(config, {
    name: 'task-get',
    description: taskGetPrompt(config),
    schema: object({ taskId: TASK_ID }),
    factory: haft.createTaskGet,
    ...taskStore(config),
    output: ({ data }) => formatTask(data.task),
  });
}

export const taskUpdatePrompt = (_: TaskUpdateConfig = {}): string =>
  "Update a task's status, owner, details, metadata or dependencies. Set it in_progress when you start, and completed only when it is all done.";

export function createTaskUpdate(config: TaskUpdateConfig = {}): AgentoolTool<haft.TaskUpdateInput> {
  return dropIn<'task_update', haft.TaskUpdateInput>(config, {
    name: 'task-update',
    description: taskUpdatePrompt(config),
    schema: object(
      { taskId: TASK_ID },
      {
        subject: SUBJECT,
        description: DESCRIPTION,
        status: choice(['pending', 'in_progress', 'completed', 'deleted'], 'The new status.'),
        owner: text('Who works on it.'),
        activeForm: text('What to show while it is in progress, such as "Running the tests".'),
        addBlocks: list('Ids of tasks that must wait for this one.'),
        addBlockedBy: list('Ids of tasks that this one must wait for.'),
        metadata: record('Keys to set. null removes one.'),
      },
    ),
    factory: haft.createTaskUpdate,
    ...taskStore(config, { allowUnknownIds: unlessRemote(config, true) }),
    output: ({ data: { task } }) => `Updated task ${task.id}.\n${formatTask(task)}`,
  });
}

export const taskListPrompt = (_: TaskListConfig = {}): string =>
  'List all tasks that are not deleted, each with its status, its owner and the unfinished tasks that block it.';

function formatTaskList({ tasks, deleted = [] }: haft.TaskListData): string {
  const finishedIds = new Set([
    ...deleted,
    ...tasks.filter(({ status }) => status === 'completed').map(({ id }) => id),
  ]);
  const row = ({ id, status, subject, owner, blockedBy }: haft.Task): string => {
    const blockers = blockedBy.filter((blocker) => !finishedIds.has(blocker)).join(', ');
    return [`#${id} [${status}] ${subject}`, owner && `(owner: ${owner})`, blockers && `[blocked by ${blockers}]`]
      .filter(Boolean)
      .join(' ');
  };
  return withoutMiddle(tasks.map(row).join('\n'), MAX_TEXT) || 'No tasks found.';
}

export function createTaskList(config: TaskListConfig = {}): AgentoolTool<Record<string, unknown>> {
  return dropIn<'task_list', Record<string, unknown>>(config, {
    name: 'task-list',
    description: taskListPrompt(config),
    schema: object({}),
    factory: haft.createTaskList,
    ...taskStore(config),
    output: ({ data }) => formatTaskList(data),
  });
}

export const memory = createMemory(READY_CONFIG);
export const taskCreate = createTaskCreate(READY_CONFIG);
export const taskGet = createTaskGet(READY_CONFIG);
export const taskUpdate = createTaskUpdate(READY_CONFIG);
export const taskList = createTaskList(READY_CONFIG);
